#include "workload/passes/splits.h"

#include <algorithm>
#include <set>

namespace stepcast {

void Splits::claim(const Op& op, const Dims& dims, const Placement& placement) {
  const auto taken = [&](Axis axis) {
    return std::ranges::any_of(
        axes_, [&](const AxisList& axes) { return std::ranges::count(axes, axis) > 0; });
  };
  for (int place = 0; place < length(dims); ++place) {
    const Dim dim = dims[place];
    const AxisList& offered = placement.split[place];
    AxisList& axes = axes_[dim];
    auto [own, next] = std::ranges::mismatch(axes, offered);
    if (own != axes.end() || std::ranges::count(op.rule.need_replication, dim) > 0) continue;
    for (; next != offered.end() && !taken(*next); ++next) axes.push_back(*next);
    if (std::ranges::count(op.rule.same_factor, dim) > 0) {
      for (const Dim twin : op.rule.same_factor) axes_[twin] = axes;
    }
  }
}

Placement Splits::operand(const Graph& graph, const Dims& dims, const Dims& indices) const {
  Placement placement;
  placement.split.reserve(dims.size());
  for (int place = 0; place < length(dims); ++place) {
    AxisList& axes = placement.split.emplace_back(axes_[indices[place]]);
    while (graph.dims[dims[place]].size % graph.mesh.size(axes) != 0) axes.pop_back();
  }
  return placement;
}

std::vector<Tensor> add_split_op(Graph& graph, Op op, std::vector<TensorInfo> results,
                                 const Splits& splits) {
  std::set<Axis> dividing;
  for (const Tensor input : op.inputs) {
    for (const AxisList& axes : graph[input].placement.split) {
      dividing.insert(axes.begin(), axes.end());
    }
    // Only a sum takes partial inputs, and it passes them on.
    dividing.insert(graph[input].placement.partial.begin(), graph[input].placement.partial.end());
  }
  // These only move a rank's own tokens, whichever axes count the ranks.
  if (op.routes_tokens()) dividing.clear();
  op.outputs.clear();
  for (TensorInfo& result : results) {
    result.placement = splits.operand(graph, result.dims);
    std::set<Axis> partial = dividing;
    for (const AxisList& axes : result.placement.split) {
      for (const Axis axis : axes) partial.erase(axis);
    }
    result.placement.partial.assign(partial.begin(), partial.end());
    op.outputs.push_back(graph.add(std::move(result)));
  }
  return graph.ops.emplace_back(std::move(op)).outputs;
}

}  // namespace stepcast
