#include "workload/plan/reshard_paths.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/lists.h"
#include "workload/ops/collective.h"
#include "workload/plan/op_strategy.h"

namespace stepcast {
namespace {

/// Every list of one or more of the axes, in every order.
std::vector<AxisList> arrangements(const AxisList& axes) {
  std::vector<AxisList> all(1);
  for (int shorter = 0; shorter < length(all); ++shorter) {
    for (const Axis axis : axes) {
      if (contains(all[shorter], axis)) continue;
      AxisList longer = all[shorter];
      longer.push_back(axis);
      all.push_back(std::move(longer));
    }
  }
  all.erase(all.begin());
  return all;
}

}  // namespace

std::vector<ReshardStep> steps_from(const Graph& graph, const Dims& dims, const Placement& from) {
  std::vector<ReshardStep> steps;
  // Adds a variant of `step` for each dimension that its axes can then split evenly.
  const auto add_splitting = [&](const ReshardStep& step) {
    const AxisList& axes = step.movement.axes;
    for (int i = 0; i < length(dims); ++i) {
      const int parts = graph.mesh.size(step.result.split[i]) * graph.mesh.size(axes);
      if (i == step.movement.joined || graph.dims[dims[i]].size % parts != 0) continue;
      ReshardStep& variant = steps.emplace_back(step);
      variant.movement.cut = i;
      std::ranges::copy(axes, std::back_inserter(variant.result.split[i]));
    }
  };
  AxisList unused = usable_axes(graph, dims);
  erase_where(unused,
              [&](Axis axis) { return from.splits_on(axis) || contains(from.partial, axis); });
  for (const AxisList& axes : arrangements(unused)) add_splitting({true, {.axes = axes}, from});
  for (const AxisList& axes : arrangements(from.partial)) {
    Placement summed = from;
    for (const Axis axis : axes) erase_all(summed.partial, axis);
    if (std::ranges::is_sorted(axes))
      steps.push_back({false, {CollectiveKind::all_reduce, axes}, summed});
    add_splitting({false, {CollectiveKind::reduce_scatter, axes}, summed});
  }
  for (int i = 0; i < length(dims); ++i) {
    for (int kept = 0; kept < length(from.split[i]); ++kept) {
      const AxisList axes(from.split[i].begin() + kept, from.split[i].end());
      Placement gathered = from;
      gathered.split[i].resize(kept);
      steps.push_back({false, {CollectiveKind::all_gather, axes, i}, gathered});
      add_splitting({false, {CollectiveKind::all_to_all, axes, i}, gathered});
    }
  }
  return steps;
}

bool divides(const Graph& graph, const Dims& dims, const Placement& placement) {
  for (int i = 0; i < length(dims); ++i) {
    if (graph.dims[dims[i]].size % graph.mesh.size(placement.split[i]) != 0) return false;
  }
  return true;
}

std::string tensor_kind(const Graph& graph, Tensor tensor) {
  std::string dims;
  for (const Dim dim : graph[tensor].dims)
    dims += (dims.empty() ? "" : ", ") + graph.dims[dim].name;
  return fmt::format("{} [{}]", name_of(graph[tensor].type), dims);
}

void ReshardPaths::add(const std::string& kind, std::vector<Placement> placements) {
  // A shrunken mesh may have lost the axis of a step.
  placements.erase(std::unique(placements.begin(), placements.end()), placements.end());
  paths_[{kind, placements.front(), placements.back()}] = placements;
}

Tensor ReshardPaths::follow(Graph& graph, Tensor tensor, const Placement& wanted,
                            Phase phase) const {
  if (paths_.empty()) return reshard(graph, tensor, wanted, phase);
  const std::string kind = tensor_kind(graph, tensor);
  const auto path = paths_.find({kind, graph[tensor].placement, wanted});
  if (path == paths_.end()) return reshard(graph, tensor, wanted, phase);
  for (int next = 1; next < length(path->second); ++next) {
    const std::vector<ReshardStep> steps =
        steps_from(graph, graph[tensor].dims, graph[tensor].placement);
    const auto step = std::ranges::find(steps, path->second[next], &ReshardStep::result);
    if (step == steps.end()) {
      throw InputError(
          fmt::format("step {} of a resharding of {} is not one slice or collective.", next, kind));
    }
    tensor = ops::add_reshard_step(graph, tensor, *step, phase);
  }
  return tensor;
}

}  // namespace stepcast
