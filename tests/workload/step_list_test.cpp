#include "workload/program/step_list.h"

#include "support/json_results.h"
#include "support/property.h"
#include "support/random_job.h"

namespace stepcast::test {
namespace {

TEST(StepList, UnrollsToTheStepsThatItWasGiven) {
  for_all([] {
    const int stride = draw(1, 3);
    std::vector<Step> steps;
    for (int runs = draw(0, 4); runs > 0; --runs) {
      std::vector<Step> body(draw(1, 4));
      for (Step& step : body) step = {draw(0, 2), draw(-1, 2), draw(-1, 0)};
      for (int iteration = 0, count = draw(1, 6); iteration < count; ++iteration) {
        for (const Step& step : body) steps.push_back(step.shifted(iteration * stride));
      }
    }
    const StepList list(steps, stride);
    std::vector<Step> unrolled;
    for (const Step& step : list) unrolled.push_back(step);
    RC_ASSERT(unrolled == steps);
    RC_ASSERT(list.size() == std::ssize(steps));
  });
}

TEST(StepList, SkippingIterationsArrivesWhereAdvancingDoes) {
  for_all([] {
    const int period = draw(1, 4);
    std::vector<Step> steps(draw(0, 3), {.routine = 8});
    const int repeating = draw(4 * period + 4, 30);
    for (int index = 0; index < repeating; ++index)
      steps.push_back({index % period, index / period});
    steps.push_back({.routine = 9});
    const StepList list(steps, 1);
    StepList::Cursor from;
    const int start = draw(0, repeating - 1);
    for (int count = length(steps) - 1 - repeating + start; count > 0; --count) list.advance(from);
    if (list.loops()[from.loop].count == 1) return;

    const int ahead = (repeating - 1 - start) / period;
    RC_ASSERT(list.iterations_ahead(from) == ahead);
    StepList::Cursor skipped = from;
    list.skip(skipped, ahead);
    for (int count = ahead * period; count > 0; --count) list.advance(from);
    RC_ASSERT(skipped == from);
  });
}

// Only a few periods of a long steady state are assembled.
TEST(StepList, AStretchedProgramRunsThePassesOfItsWholeSchedule) {
  for_all([] {
    Job job = draw_any_job(16);
    job.training.global_batch *= draw(1, 12);
    RC_LOG() << describe(job);
    const TrainingStep step = lower(job);
    for (int stage = 0; stage < job.layout.pp; ++stage) {
      std::vector<int> run;
      for (const Step& each : step.program.stages[stage].steps) {
        const int passes = step.program.routines[each.routine].passes;
        if (passes > 0) run.push_back(each.micro_batch);
        if (passes > 1) run.push_back(each.partner_micro_batch);
      }
      RC_ASSERT(std::ranges::equal(run, step.schedule.stages[stage], {}, {}, &Action::micro_batch));
    }
  });
}

// More micro-batches only raise the count of the steady state, so nothing more is stored.
TEST(StepList, AProgramKeepsItsSteadyStateAsALoop) {
  for (const std::string schedule :
       {"gpipe", "1f1b", "interleaved", "zb-v", "dualpipe", "dualpipe-v"}) {
    const auto stored_steps = [&](const std::string& batch) {
      const Scenario scenario = scenario_of(
          small_job, {"model.layers=8", "parallel.pp=4", "parallel.schedule=" + schedule,
                      "training.global_batch=" + batch});
      std::vector<int> counts;
      const Program program = lower(scenario.job).program;
      counts.reserve(program.stages.size());
      for (const StageProgram& stage : program.stages)
        counts.push_back(stage.steps.loops().back().end);
      return counts;
    };
    EXPECT_EQ(stored_steps("256"), stored_steps("2048")) << schedule;
  }
}

}  // namespace
}  // namespace stepcast::test
