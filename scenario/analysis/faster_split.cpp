#include "scenario/analysis/faster_split.h"

#include <algorithm>

#include "workload/program/pipeline_plan.h"

namespace stepcast {

std::optional<Prediction> find_faster_split(const Scenario& scenario,
                                            const Prediction& prediction) {
  constexpr double min_gain = 0.05;
  if (scenario.job.layout.pp == 1 || compares_splits(scenario.job)) return std::nullopt;
  // Stages that are about equally busy have little to gain, so the simulation is skipped.
  double busiest = 0;
  for (const Usage& stage : prediction.stages) busiest = std::max(busiest, stage.times.compute);
  if (prediction.overall.times.compute > busiest * (1 - min_gain / 2)) return std::nullopt;

  Scenario balanced = scenario;
  balanced.job.layout.split_rule = SplitRule::balanced;
  balanced.job.layout.chunk_layers.clear();
  balanced.job.framework.balance = Balance::time;
  Prediction faster = simulate(balanced);
  if (!improves_on(faster, prediction, scenario) ||
      faster.step_seconds > prediction.step_seconds * (1 - min_gain))
    return std::nullopt;
  return faster;
}

}  // namespace stepcast
