#include "tools/shard/module_counts.h"

#include <algorithm>
#include <set>
#include <valarray>

namespace stepcast::sharding {
namespace {

using ByModule = std::valarray<double>;

/// Estimates that are good enough to split the stages and plan the schedule. They take the forward
/// pass and the two halves of the backward pass to be equal.
PipelineCosts rough_costs(const ModuleTable& table, const std::vector<MinPrice>& min_prices) {
  PipelineCosts costs;
  for (ModuleId id = 0; id < table.size(); ++id) {
    const MinPrice& own = min_prices[table.base(id)];
    const Duration third = own.time.scaled(1.0 / 3) + Duration(1);
    costs.modules.push_back({third, third, third, own.saved, own.saved});
  }
  for (int position = 1; position < table.positions(); ++position)
    costs.matmul_weights.push_back(min_prices[table.base_at(position)].resident.count() + 1);
  return costs;
}

struct StageCount {
  ByModule copies;
  /// The micro-batches in flight at the moment when their saved activations are largest.
  ByModule held;
};

StageCount count_stage(const std::vector<Action>& order, const std::vector<ByModule>& chunks,
                       const ByModule& saved) {
  ByModule now(saved.size());
  StageCount stage{now, now};
  std::set<int> seen;
  for (const Action& action : order) {
    if (seen.insert(action.chunk).second) stage.copies += chunks[action.chunk];
    // An input gradient is taken to free all that was saved. The simulation decides what fits.
    if (action.kind == Action::Kind::weight_gradient) continue;
    now += chunks[action.chunk] * (action.kind == Action::Kind::forward ? 1.0 : -1.0);
    if ((now * saved).sum() > (stage.held * saved).sum()) stage.held = now;
  }
  return stage;
}

}  // namespace

std::vector<ModuleCount> count_modules(const Job& job, const ModuleTable& table,
                                       const std::vector<MinPrice>& min_prices) {
  const PipelineCosts costs = rough_costs(table, min_prices);
  TrainingStep step;
  place_layers(job, costs, step);
  ByModule all(table.size());
  ByModule resident = all;
  ByModule saved = all;
  std::vector<ByModule> chunks(step.chunk_layers.size(), all);
  for (int position = 0; position < table.positions(); ++position) {
    const ModuleId id = table.base_at(position);
    ++chunks[step.chunk_of[position]][id];
    ++all[id];
    resident[id] = static_cast<double>(min_prices[id].resident.count());
    saved[id] = static_cast<double>(min_prices[id].saved.count());
  }
  const auto is_offloaded = [&](ModuleId id) {
    return job.training.offloads_activations() && table.role(id) == ModuleRole::layer;
  };
  std::vector<StageCount> stages;
  for (const std::vector<Action>& order : plan_schedule(job, step, costs).stages) {
    ByModule& held = stages.emplace_back(count_stage(order, chunks, saved)).held;
    for (const ModuleId id : table.base_ids()) {
      if (is_offloaded(id)) held[id] = std::min(held[id], 1.0);
    }
  }
  const StageCount& fullest =
      *std::ranges::max_element(stages.begin(), std::max(stages.end() - 1, stages.begin() + 1), {},
                                [&](const StageCount& stage) {
                                  return (stage.copies * resident + stage.held * saved).sum();
                                });

  std::vector<ModuleCount> counts(table.size());
  for (const ModuleId id : table.base_ids()) {
    // Any stage may become the slowest. The others count once, as the pipeline fills and drains.
    double max_copies = 0;
    for (const StageCount& stage : stages) max_copies = std::max(max_copies, stage.copies[id]);
    counts[id] = {max_copies * job.micro_batches() +
                      std::max(all[id] - max_copies, 0.0) / job.layout.virtual_stages,
                  max_copies,
                  {fullest.copies[id], stages.back().copies[id]},
                  {fullest.held[id], stages.back().held[id]}};
  }
  return counts;
}

}  // namespace stepcast::sharding
