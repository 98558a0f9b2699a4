#include "tools/shard/repetition.h"

#include <algorithm>

#include "workload/plan/apply.h"

namespace stepcast::sharding {
namespace {

/// By module.
using Counts = ByModule<double>;

void add(Counts& sum, const Counts& more, double times) {
  for (int module = 0; module < length(sum); ++module) sum.at(module) += times * more.at(module);
}

double bytes_of(const Counts& counts, const ByModule<LeastPrice>& least, Bytes LeastPrice::* part) {
  double sum = 0;
  for (int module = 0; module < length(counts); ++module)
    sum += counts.at(module) * static_cast<double>((least.at(module).*part).count());
  return sum;
}

/// Enough to split the stages and plan the schedule: the three passes are taken to be equal.
PipelineCosts rough_costs(const Job& job, const ByModule<LeastPrice>& least) {
  PipelineCosts costs;
  for (const ModuleKind kind : module_kinds) {
    const LeastPrice& own = least.at(planned_module(kind));
    const Duration third = own.time.scaled(1.0 / 3) + Duration(1);
    costs.modules.at(kind) = {third, third, third, own.saved, own.saved};
  }
  for (int position = 1; position <= job.model.layers + 1; ++position)
    costs.matmul_weights.push_back(least.at(module_at(position, job.model)).resident.count() + 1);
  return costs;
}

struct Stage {
  Counts copies{};
  Counts held{};
};

Stage count_stage(const Job& job, const std::vector<Action>& order,
                  const std::vector<Counts>& chunks, const ByModule<LeastPrice>& least) {
  Stage stage;
  Counts now{};
  std::vector<bool> is_here(chunks.size());
  for (const Action& action : order) {
    if (!is_here[action.chunk]) add(stage.copies, chunks[action.chunk], 1);
    is_here[action.chunk] = true;
    // An input gradient frees some of what was saved. The engine has the last word on what fits.
    if (action.kind == Action::Kind::weight_gradient) continue;
    add(now, chunks[action.chunk], action.kind == Action::Kind::forward ? 1 : -1);
    if (bytes_of(now, least, &LeastPrice::saved) > bytes_of(stage.held, least, &LeastPrice::saved))
      stage.held = now;
  }
  if (job.training.offloads(Offload::activations)) {
    for (const ModuleKind layer : {layer_module, expert_layer_module})
      stage.held.at(layer) = std::min(stage.held.at(layer), 1.0);
  }
  return stage;
}

}  // namespace

ByModule<Repetition> repetitions(const Job& job, const ByModule<LeastPrice>& least) {
  const PipelineCosts costs = rough_costs(job, least);
  TrainingStep step;
  place_layers(job, costs, step);
  std::vector<Counts> chunks(step.chunk_layers.size());
  Counts all{};
  for (int position = 0; position < length(step.module_of); ++position) {
    const ModuleKind module = planned_module(step.module_of[position]);
    ++chunks[step.chunk_of[position]].at(module);
    ++all.at(module);
  }
  std::vector<Stage> stages;
  for (const std::vector<Action>& order : plan_schedule(job, step, costs).stages)
    stages.push_back(count_stage(job, order, chunks, least));
  const Stage& fullest = *std::ranges::max_element(
      stages.begin(), std::max(stages.end() - 1, stages.begin() + 1), {}, [&](const Stage& stage) {
        return bytes_of(stage.copies, least, &LeastPrice::resident) +
               bytes_of(stage.held, least, &LeastPrice::saved);
      });

  ByModule<Repetition> counted;
  for (const ModuleKind module : planned_modules) {
    // Any stage may become the slowest. The others count once, as the pipeline fills and drains.
    double most = 0;
    for (const Stage& stage : stages) most = std::max(most, stage.copies.at(module));
    counted.at(module) = {most * job.micro_batches() +
                              std::max(all.at(module) - most, 0.0) / job.layout.virtual_stages,
                          most,
                          {fullest.copies.at(module), stages.back().copies.at(module)},
                          {fullest.held.at(module), stages.back().held.at(module)}};
  }
  return counted;
}

}  // namespace stepcast::sharding
