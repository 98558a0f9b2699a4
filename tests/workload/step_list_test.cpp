#include "workload/program/step_list.h"

#include "support/json_results.h"
#include "support/property.h"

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
