#include "workload/plan/routes.h"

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

class StepEnumerator {
 public:
  StepEnumerator(const Graph& graph, const Dims& dims) : graph_(graph), dims_(dims) {}

  std::vector<ReshardStep> from(const Placement& start) && {
    AxisList unused = usable_axes(graph_, dims_);
    std::erase_if(
        unused, [&](Axis axis) { return start.splits_on(axis) || contains(start.partial, axis); });
    for (const AxisList& axes : arrangements(unused)) add_cuts({true, {.axes = axes}, start});
    for (const AxisList& axes : arrangements(start.partial)) {
      Placement summed = start;
      for (const Axis axis : axes) std::erase(summed.partial, axis);
      if (std::ranges::is_sorted(axes))
        steps_.push_back({false, {CollectiveKind::all_reduce, axes}, summed});
      add_cuts({false, {CollectiveKind::reduce_scatter, axes}, summed});
    }
    for (int place = 0; place < length(dims_); ++place) {
      const AxisList& held = start.split[place];
      for (int kept = 0; kept < length(held); ++kept) {
        const AxisList axes(held.begin() + kept, held.end());
        Placement joined = start;
        joined.split[place].resize(kept);
        steps_.push_back({false, {CollectiveKind::all_gather, axes, place}, joined});
        add_cuts({false, {CollectiveKind::all_to_all, axes, place}, joined});
      }
    }
    return std::move(steps_);
  }

 private:
  /// The step, ending with a cut of each dimension that its axes divide.
  void add_cuts(const ReshardStep& uncut) {
    const AxisList& axes = uncut.movement.axes;
    for (int place = 0; place < length(dims_); ++place) {
      const int parts = graph_.mesh.size(uncut.result.split[place]) * graph_.mesh.size(axes);
      if (place == uncut.movement.joined || graph_.dims[dims_[place]].size % parts != 0) continue;
      ReshardStep& step = steps_.emplace_back(uncut);
      step.movement.cut = place;
      AxisList& split = step.result.split[place];
      split.insert(split.end(), axes.begin(), axes.end());
    }
  }

  const Graph& graph_;
  const Dims& dims_;
  std::vector<ReshardStep> steps_;
};

}  // namespace

std::vector<ReshardStep> steps_from(const Graph& graph, const Dims& dims, const Placement& from) {
  return StepEnumerator(graph, dims).from(from);
}

bool divides(const Graph& graph, const Dims& dims, const Placement& placement) {
  for (int place = 0; place < length(dims); ++place) {
    if (graph.dims[dims[place]].size % graph.mesh.size(placement.split[place]) != 0) return false;
  }
  return true;
}

std::string tensor_kind(const Graph& graph, Tensor tensor) {
  std::string dims;
  for (const Dim dim : graph[tensor].dims)
    dims += (dims.empty() ? "" : ", ") + graph.dims[dim].name;
  return fmt::format("{} [{}]", name_of(graph[tensor].type), dims);
}

void Routes::add(const std::string& kind, std::vector<Placement> placements) {
  // A shrunken mesh may have lost the axis of a step.
  placements.erase(std::unique(placements.begin(), placements.end()), placements.end());
  routes_[{kind, placements.front(), placements.back()}] = placements;
}

Tensor Routes::follow(Graph& graph, Tensor tensor, const Placement& wanted, Phase phase) const {
  if (routes_.empty()) return reshard(graph, tensor, wanted, phase);
  const std::string kind = tensor_kind(graph, tensor);
  const auto route = routes_.find({kind, graph[tensor].placement, wanted});
  if (route == routes_.end()) return reshard(graph, tensor, wanted, phase);
  for (int next = 1; next < length(route->second); ++next) {
    const std::vector<ReshardStep> steps =
        steps_from(graph, graph[tensor].dims, graph[tensor].placement);
    const auto step = std::ranges::find(steps, route->second[next], &ReshardStep::result);
    if (step == steps.end()) {
      throw InputError(
          fmt::format("step {} of a resharding of {} is not one slice or collective.", next, kind));
    }
    tensor = ops::add_reshard_step(graph, tensor, *step, phase);
  }
  return tensor;
}

}  // namespace stepcast
