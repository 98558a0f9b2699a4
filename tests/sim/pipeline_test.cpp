#include <gmock/gmock.h>

#include "support/printers.h"
#include "support/property.h"
#include "support/scratch.h"

namespace stepcast::test {
namespace {

/// The real lowered program of a layer a stage, in which only the layers' passes take time.
Outcome run_pipeline(ScheduleKind schedule, int stages, int micro_batches, Duration forward,
                     Duration backward) {
  const Job job{{Family::llama, stages, 8, 8, 1, 1, 8, 8},
                {2, micro_batches},
                {.pp = stages, .schedule = schedule}};
  Program program = lower(job).program;
  for (Block& block : program.blocks) {
    for (Task& task : block.tasks) {
      if (std::holds_alternative<Kernel>(task.work)) task.work = Kernel(Duration());
      if (task.name == "attention") task.work = Kernel(forward);
      if (task.name == "attention.dgrad") task.work = Kernel(backward);
    }
  }
  const Topology topology({1, Wiring::switched, {}, {Bandwidth{1e20}}});
  CollectiveLibrary library(topology, {});
  return run_program(program, {}, {}, library);
}

TEST(Pipeline, FourStagesAndEightMicroBatchesTake33Milliseconds) {
  for (const ScheduleKind schedule : {ScheduleKind::gpipe, ScheduleKind::one_f_one_b}) {
    const Outcome outcome = run_pipeline(schedule, 4, 8, 1_ms, 2_ms);
    EXPECT_EQ(outcome.step_time, 33_ms);
    for (const RankOutcome& rank : outcome.classes) {
      EXPECT_EQ(rank.times, (TimeSplit{24_ms, 0_ms, 9_ms}));  // 9/33 = (p - 1)/(m + p - 1)
    }
  }
}

TEST(PipelineProperty, TheBubbleIsOnePassForEachStageButOne) {
  for_all([] {
    const int stages = draw(1, 9);
    const int micro_batches = draw(1, 12);
    const Duration forward = 1_ms * draw(1, 5);
    const Duration backward = 1_ms * draw(1, 9);
    const Outcome outcome = run_pipeline(static_cast<ScheduleKind>(draw(0, 1)), stages,
                                         micro_batches, forward, backward);
    RC_ASSERT(outcome.step_time == (forward + backward) * (micro_batches + stages - 1));
  });
}

}  // namespace
}  // namespace stepcast::test
