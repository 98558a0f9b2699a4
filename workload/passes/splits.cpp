#include "workload/passes/splits.h"

#include <algorithm>

namespace stepcast {

AxisList Splits::of(Dim dim) const {
  const Entry* found = std::ranges::find(entries_, dim, &Entry::first);
  return found != entries_.end() ? found->second : AxisList();
}

void Splits::set(Dim dim, AxisList axes) {
  Entry* place = std::ranges::lower_bound(entries_, dim, {}, &Entry::first);
  if (place != entries_.end() && place->first == dim) place = entries_.erase(place);
  if (!axes.empty()) entries_.emplace(place, dim, std::move(axes));
}

void Splits::set_factor(const ShardingRule& rule, Dim dim, const AxisList& axes) {
  if (!contains(rule.same_factor, dim)) return set(dim, axes);
  for (const Dim each : rule.same_factor) set(each, axes);
}

void Splits::propagate(const ShardingRule& rule, const Dims& dims, const Placement& placement) {
  const auto is_taken = [&](Axis axis) {
    return std::ranges::any_of(entries_,
                               [&](const Entry& each) { return contains(each.second, axis); });
  };
  for (int i = 0; i < length(dims); ++i) {
    const AxisList& offered = placement.split[i];
    if (offered.empty() && rule.same_factor.empty()) continue;
    AxisList axes = of(dims[i]);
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
    AxisList& axes = placement.split.emplace_back(of(indices[i]));
    while (!axes.empty() && graph.dims[dims[i]].size % graph.mesh.size(axes) != 0) axes.pop_back();
  }
  return placement;
}

Placement with_partial_sums(Placement result, AxisList work_axes) {
  erase_where(work_axes, [&](Axis axis) { return result.splits_on(axis); });
  sort_unique(work_axes);
  result.partial = std::move(work_axes);
  return result;
}

Tensors add_split_op(Graph& graph, Op op, std::vector<TensorInfo> results, const Splits& splits) {
  AxisList work_axes;
  const auto add_new = [&](const AxisList& axes) {
    for (const Axis axis : axes) {
      if (!contains(work_axes, axis)) work_axes.push_back(axis);
    }
  };
  // Routing moves only a rank's own tokens, so it sums over no axis.
  for (int i = 0; i < length(op.inputs) && !op.routes_tokens(); ++i) {
    const Placement& input = graph[op.inputs[i]].placement;
    for (const AxisList& axes : input.split) add_new(axes);
    // Only a sum takes partial inputs, and its result stays partial.
    add_new(input.partial);
  }
  op.outputs.clear();
  for (TensorInfo& result : results) {
    result.placement = with_partial_sums(splits.operand(graph, result.dims), work_axes);
    op.outputs.push_back(graph.add(std::move(result)));
  }
  return graph.ops.emplace_back(std::move(op)).outputs;
}

}  // namespace stepcast
