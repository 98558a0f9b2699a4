#include "scenario/analysis/faster_split.h"

#include <algorithm>

#include "workload/program/lowering.h"
#include "workload/program/pipeline_plan.h"

namespace stepcast {
namespace {

/// The estimated work of the busiest stage under the scenario's split, as a share of that in `own`.
/// All stages must have the same device.
double busiest_stage_against(const Scenario& scenario, const TrainingStep& own) {
  const Job& job = scenario.job;
  const Mesh mesh = job.layout.mesh();
  const Topology topology(scenario.interconnect.fabric);
  CollectiveLibrary library(topology, scenario.interconnect.collectives);
  const PlanningCosts planning = planning_costs(scenario, mesh, library);
  const Lowering lowering(job);
  const PipelineCosts costs = pipeline_costs(job, lowering.modules(), lowering.blocks_for(job),
                                             planning.task, planning.overheads);
  const auto busiest = [&](const TrainingStep& step) {
    std::vector<Duration> stages(job.layout.pp);
    for (int position = 0; position < length(step.module_of); ++position) {
      const ChunkCosts& module = costs.modules.at(step.module_of[position]);
      const int stage = job.layout.stage_of_chunk(step.chunk_of[position]);
      stages[stage] += module.forward + module.backward();
      if (job.layout.traits().bidirectional)
        stages[job.layout.pp - 1 - stage] += module.forward + module.backward();
    }
    return in_seconds(std::ranges::max(stages));
  };
  TrainingStep step{.modules = own.modules};
  place_layers(job, costs, step);
  return busiest(step) / busiest(own);
}

}  // namespace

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
  // Nor is there much to gain if whole layers can't be dealt out more evenly.
  if (scenario.uneven.stage_devices.empty() &&
      busiest_stage_against(balanced, prediction.step) > 1 - min_gain / 2)
    return std::nullopt;
  Prediction faster = simulate(balanced);
  if (!improves_on(faster, prediction, scenario) ||
      faster.step_seconds > prediction.step_seconds * (1 - min_gain))
    return std::nullopt;
  return faster;
}

}  // namespace stepcast
