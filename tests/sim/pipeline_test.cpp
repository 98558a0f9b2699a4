#include <gmock/gmock.h>

#include "support/printers.h"
#include "support/property.h"
#include "support/random_job.h"
#include "support/scratch.h"

namespace stepcast::test {
namespace {

struct Passes {
  Duration forward;
  Duration input_gradient;
  Duration weight_gradient;
};

/// The real lowered program of a layer a chunk, in which only the layers' passes take time.
Outcome run_pipeline(Layout layout, int micro_batches, const Passes& passes) {
  if (layout.traits().v_shaped) layout.virtual_stages = 2;
  const Job job{model_of("family=llama hidden=64 ffn_hidden=65536 heads=1 vocab=1 layers=" +
                         std::to_string(layout.chunks())),
                {64, micro_batches},
                layout,
                {.pp_overlap = layout.traits().splits_backward}};
  const auto time_of = [&](const Task& task, const AxisList& /*span*/) {
    if (task.name == "attention") return passes.forward;
    if (task.name == "attention.dgrad") return passes.input_gradient;
    return task.name == "down.wgrad" ? passes.weight_gradient : Duration();
  };
  Program program = build_training_step(job, {time_of}).program;
  for (Block& block : program.blocks) {
    for (Task& task : block.tasks) {
      if (std::holds_alternative<Kernel>(task.work)) task.work = Kernel(time_of(task, {}));
    }
  }
  const Topology topology({1, Wiring::switched, {}, {Bandwidth{1e24}}});
  CollectiveLibrary library(topology, {});
  return run_program(program, {}, {}, library);
}

constexpr Passes equal{1_ms, 1_ms, 1_ms};
constexpr Passes halves{500_us, 500_us, 500_us};

Bytes max_activations(const Outcome& outcome) {
  Bytes most;
  for (const RankOutcome& rank : outcome.classes)
    most = std::max(most, rank.peak.use[MemoryKind::activations]);
  return most;
}

TEST(Pipeline, InterleavingTwoChunksTakes28AndAHalfMilliseconds) {
  EXPECT_EQ(
      run_pipeline({.pp = 4, .schedule = ScheduleKind::interleaved, .virtual_stages = 2}, 8, halves)
          .step_time,
      28'500_us);
}

TEST(PipelineProperty, ZeroBubbleSchedulesMeetTheirPublishedBubbles) {
  for_all([] {
    const int stages = draw(2, 8);
    const int micro_batches = 2 * stages + draw(0, 12);
    const auto run = [&](ScheduleKind kind, const Passes& passes) {
      return run_pipeline({.pp = stages, .schedule = kind}, micro_batches, passes);
    };
    const Duration work = 3_ms * micro_batches;
    const Outcome plain = run(ScheduleKind::one_f_one_b, equal);
    const Outcome one = run(ScheduleKind::zb_1p, equal);
    const Outcome two = run(ScheduleKind::zb_2p, equal);
    const Outcome v = run(ScheduleKind::zb_v, halves);
    RC_ASSERT((one.step_time - work) * 3 == plain.step_time - work);
    RC_ASSERT(two.step_time == work);
    RC_ASSERT(v.step_time == work);
    RC_ASSERT(max_activations(one) <= max_activations(plain).scaled(1.03));
    RC_ASSERT(max_activations(two) <= max_activations(plain).scaled(2.03));
    // With the same layer a chunk, zb-v's model is twice as deep.
    RC_ASSERT(max_activations(v) <= max_activations(plain).scaled(2.1));
  });
}

TEST(PipelineProperty, DualPipeMeetsItsPublishedBubble) {
  for_all([] {
    // (PP/2 - 1)(F&B + B - 3W), where B includes W, and F&B is F + B when nothing communicates.
    const int half = draw(1, 4);
    const int each_way = 2 * half + draw(0, 6);
    const Duration expected = 3_ms * (2 * each_way) + (3_ms + 2_ms - 3_ms) * (half - 1);
    RC_ASSERT(
        run_pipeline({.pp = 2 * half, .schedule = ScheduleKind::dualpipe}, 2 * each_way, equal)
            .step_time == expected);
    RC_ASSERT(run_pipeline({.pp = half, .schedule = ScheduleKind::dualpipe_v}, each_way, equal)
                  .step_time == expected);
  });
}

TEST(Pipeline, FourStagesAndEightMicroBatchesTake33Milliseconds) {
  for (const ScheduleKind schedule : {ScheduleKind::gpipe, ScheduleKind::one_f_one_b}) {
    const Outcome outcome = run_pipeline({.pp = 4, .schedule = schedule}, 8, equal);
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
    const Outcome outcome =
        run_pipeline({.pp = stages, .schedule = static_cast<ScheduleKind>(draw(0, 1))},
                     micro_batches, {forward, backward});
    RC_ASSERT(outcome.step_time == (forward + backward) * (micro_batches + stages - 1));
  });
}

}  // namespace
}  // namespace stepcast::test
