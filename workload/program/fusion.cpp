#include "workload/program/fusion.h"

#include <algorithm>

namespace stepcast {
namespace {

bool batches_with(const Graph& graph, const OpGroup& group, const Op& op) {
  const Op& leader = graph.ops[group.leader];
  return leader.kind == op.kind && op.kind->joins_launch != nullptr &&
         op.kind->joins_launch(graph, leader, op, group.ops.back() == group.leader);
}

bool reads_result(const Graph& graph, const OpGroup& group, const Op& op) {
  return std::ranges::any_of(group.ops, [&](int member) {
    return std::ranges::count(op.inputs, graph.ops[member].outputs.front()) > 0;
  });
}

/// Sharding may leave a pack's members with different parts of their common input.
bool packs(const Graph& graph, const Op& leader, const Op& op) {
  if (op.pack == 0 || op.pack != leader.pack) return false;
  if (!op.is_matmul()) return true;
  if (op.phase == Phase::weight_gradient) return op.inputs[1] == leader.inputs[1];
  if (op.phase != Phase::input_gradient) return op.inputs[0] == leader.inputs[0];
  return graph.local_shape(op.outputs[0]) == graph.local_shape(leader.outputs[0]);
}

/// The elements that its kernel loops over.
std::int64_t loop_size(const Graph& graph, const Op& op) {
  const std::int64_t results = graph.local_elements(op.outputs.front());
  return op.kind->broadcasts ? std::max(results, graph.local_elements(op.inputs.front())) : results;
}

bool fuses(const Graph& graph, const OpGroup& group, const Op& op, const Fusion& fusion) {
  const Op& leader = graph.ops[group.leader];
  if (leader.phase != op.phase) return false;
  if (leader.is_matmul() && packs(graph, leader, op)) return true;
  if (op.is_epilogue && leader.of_experts && !leader.is_collective() &&
      reads_result(graph, group, op))
    return true;
  const Pattern pattern = leader.kind->pattern;
  if (!op.is_elementwise() || pattern == Pattern::collective || pattern == Pattern::opaque)
    return false;
  // Transformer Engine quantizes inside its linear layers, of which only a norm is a part.
  if (!fusion.quantization && is_quantized(graph[op.outputs.front()].type) &&
      (pattern != Pattern::norm || op.input_passes > 1 || !reads_result(graph, group, op)))
    return false;
  const bool adds_bias =
      op.kind->is_sum && graph[op.inputs[1]].dims.size() < graph[op.inputs[0]].dims.size();
  if (!(op.kind->accumulates ? fusion.accumulation : fusion.elementwise || adds_bias)) return false;
  if (leader.is_matmul())
    return (op.kind->accumulates || op.kind->is_sum) && reads_result(graph, group, op);
  return loop_size(graph, graph.ops[group.ops.back()]) == loop_size(graph, op);
}

}  // namespace

bool is_view(const Graph& graph, const Op& op) {
  return op.kind->pattern == Pattern::view ||
         (op.kind->is_view != nullptr && op.kind->is_view(graph, op));
}

std::vector<OpGroup> group_into_launches(const Graph& graph, const std::vector<int>& ops,
                                         const Fusion& fusion) {
  std::vector<OpGroup> groups;
  // A view joins the launch that produces its input or, if none here does, the next launch.
  decltype(OpGroup::ops) views;
  std::vector<int> producer_of(graph.tensors.size(), -1);
  for (const int index : ops) {
    const Op& op = graph.ops[index];
    if (is_view(graph, op)) {
      const int producer = producer_of[op.outputs.front().id] = producer_of[op.inputs.front().id];
      (producer >= 0 ? groups[producer].ops : views).push_back(index);
      continue;
    }
    const bool joins =
        graph.fuses && !groups.empty() &&
        (batches_with(graph, groups.back(), op) || fuses(graph, groups.back(), op, fusion));
    if (!joins) groups.push_back({.leader = index});
    auto& members = groups.back().ops;
    members.insert(members.end(), views.begin(), views.end());
    members.push_back(index);
    views.clear();
    for (const Tensor output : op.outputs) producer_of[output.id] = length(groups) - 1;
  }
  if (groups.empty() && !views.empty()) groups.push_back({.leader = views.front()});
  for (const int view : views) groups.back().ops.push_back(view);
  return groups;
}

}  // namespace stepcast
