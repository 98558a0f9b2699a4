#include "workload/passes/splits.h"

#include <algorithm>

namespace stepcast {

void Splits::set_factor(const ShardingRule& rule, Dim dim, const AxisList& axes) {
  axes_[dim] = axes;
  if (!contains(rule.same_factor, dim)) return;
  for (const Dim other : rule.same_factor) axes_[other] = axes;
}

void Splits::propagate(const ShardingRule& rule, const Dims& dims, const Placement& placement) {
  const auto is_taken = [&](Axis axis) {
    return std::ranges::any_of(axes_, [&](const AxisList& axes) { return contains(axes, axis); });
  };
  for (int i = 0; i < length(dims); ++i) {
    const AxisList& offered = placement.split[i];
    AxisList& axes = axes_[dims[i]];
    auto [own, next] = std::ranges::mismatch(axes, offered);
    if (own != axes.end() || contains(rule.need_replication, dims[i])) continue;
    for (; next != offered.end() && !is_taken(*next); ++next) axes.push_back(*next);
    set_factor(rule, dims[i], axes);
  }
}

Placement Splits::operand(const Graph& graph, const Dims& dims, const Dims& indices) const {
  Placement placement;
  placement.split.reserve(dims.size());
  for (int i = 0; i < length(dims); ++i) {
    AxisList& axes = placement.split.emplace_back(axes_[indices[i]]);
    while (!axes.empty() && graph.dims[dims[i]].size % graph.mesh.size(axes) != 0) axes.pop_back();
  }
  return placement;
}

Placement with_partial_sums(Placement result, AxisList work_axes) {
  std::erase_if(work_axes, [&](Axis axis) { return result.splits_on(axis); });
  sort_unique(work_axes);
  result.partial = std::move(work_axes);
  return result;
}

std::vector<Tensor> add_split_op(Graph& graph, Op op, std::vector<TensorInfo> results,
                                 const Splits& splits) {
  AxisList work_axes;
  // Routing moves only a rank's own tokens, so it sums over no axis.
  for (int i = 0; i < length(op.inputs) && !op.routes_tokens(); ++i) {
    const Placement& input = graph[op.inputs[i]].placement;
    for (const AxisList& axes : input.split) std::ranges::copy(axes, std::back_inserter(work_axes));
    // Only a sum takes partial inputs, and its result stays partial.
    std::ranges::copy(input.partial, std::back_inserter(work_axes));
  }
  op.outputs.clear();
  for (TensorInfo& result : results) {
    result.placement = with_partial_sums(splits.operand(graph, result.dims), work_axes);
    op.outputs.push_back(graph.add(std::move(result)));
  }
  return graph.ops.emplace_back(std::move(op)).outputs;
}

}  // namespace stepcast
