#include "workload/program/placement_check.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "core/error.h"

namespace stepcast {
namespace {

void require_copies(int found, int wanted, const std::string& what) {
  if (found == wanted) return;
  throw SimulationError(
      fmt::format("the stages hold {} {} time(s), and the model {}.", what, found, wanted));
}

void check_parameters(const Job& job, const TrainingStep& step, int copies) {
  const int head = job.model.layers + 1;
  const bool updates = !job.training.forward_only && !job.training.optimizer.empty();
  std::map<ModuleId, int> first_positions;
  for (int position = 0; position <= head; ++position)
    first_positions.try_emplace(step.module_of[position], position);
  int tied_copies = 0;
  for (const auto& [module, position] : first_positions) {
    const Graph& graph = step.graph_at(position);
    for (const Parameter& parameter : graph.parameters) {
      const TensorInfo& weight = graph[parameter.weight];
      const bool is_stored = !weight.tied || step.stores_tied_weight(position);
      if (weight.tied && is_stored) tied_copies += copies;
      if (updates && parameter.trainable && is_stored != (parameter.update >= 0))
        require_copies(is_stored ? 0 : 1, is_stored ? 1 : 0, "an update of " + weight.name);
    }
  }
  if (tied_copies == 0) return;
  const auto users = std::ranges::count_if(step.stage_positions, [&](const std::vector<int>& held) {
    return held.front() == 0 || held.back() == head;
  });
  require_copies(tied_copies, static_cast<int>(users), "the tied embedding");
}

}  // namespace

void check_split(const Job& job, const std::vector<int>& chunk_layers) {
  const int chunks = length(chunk_layers);
  const std::vector<int>& custom = job.layout.custom_schedule.stage_of_chunk;
  const int wanted = custom.empty() ? job.layout.chunks() : length(custom);
  bool is_legal = chunks == wanted &&
                  std::accumulate(chunk_layers.begin(), chunk_layers.end(), 0) == job.model.layers;
  for (int chunk = 0; chunk < chunks; ++chunk)
    is_legal = is_legal && chunk_layers[chunk] >= (chunk == 0 || chunk == chunks - 1 ? 0 : 1);
  if (is_legal) return;
  throw SimulationError(fmt::format("[{}] is no split of {} layers into {} chunks.",
                                    fmt::join(chunk_layers, ", "), job.model.layers, wanted));
}

void check_placement(const Job& job, const TrainingStep& step) {
  const int copies = job.layout.model_copies();
  const Modules& modules = *step.modules;
  const int positions = job.model.layers + 2;
  if (length(step.module_of) != positions) {
    throw SimulationError(fmt::format("the stages hold {} modules, and the model has {}.",
                                      step.module_of.size(), positions));
  }
  std::vector<int> holders(positions);
  for (const std::vector<int>& held : step.stage_positions) {
    for (const int position : held) {
      if (modules.base(step.module_of.at(position)) == modules.base_at(position))
        ++holders[position];
    }
  }
  const auto wrong = std::ranges::find_if(holders, [&](int count) { return count != copies; });
  if (wrong != holders.end()) {
    const auto position = static_cast<int>(wrong - holders.begin());
    require_copies(
        *wrong, copies,
        fmt::format("the {} at position {}", modules.name(modules.base_at(position)), position));
  }
  check_parameters(job, step, copies);
}

}  // namespace stepcast
