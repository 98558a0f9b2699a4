#include "workload/program/fusion.h"

#include <algorithm>

namespace stepcast {
namespace {

bool shares_bucket(const Graph& graph, const OpGroup& group, const Op& op) {
  const Op& leader = graph.ops[group.leader];
  if (leader.kind != op.kind) return false;
  if (op.kind == OpKind::adam || op.phase == Phase::upcast) return true;
  if (leader.phase != op.phase) return false;
  const bool moves_parameters = op.phase != Phase::forward && !is_backward(op.phase);
  if (op.kind == OpKind::accumulate) return moves_parameters;
  // A pack's gradients lie in one tensor, which is cast at once.
  if (op.kind == OpKind::cast) {
    return is_backward(op.phase) && graph[leader.outputs.front()].type == DataType::fp8 &&
           graph[op.outputs.front()].type == DataType::fp8;
  }
  const bool is_second_of_pair =
      op.movement.kind == CollectiveKind::send_recv && group.ops.back() == group.leader;
  return op.kind == OpKind::collective && leader.movement == op.movement &&
         (moves_parameters || is_second_of_pair);
}

bool reads_result(const Graph& graph, const OpGroup& group, const Op& op) {
  return std::ranges::any_of(group.ops, [&](int member) {
    return std::ranges::count(op.inputs, graph.ops[member].outputs.front()) > 0;
  });
}

/// Sharding may leave a pack's members with different parts of their common input.
bool packs(const Graph& graph, const Op& leader, const Op& op) {
  if (op.pack == 0 || op.pack != leader.pack) return false;
  if (op.kind != OpKind::einsum) return true;
  if (op.phase == Phase::weight_gradient) return op.inputs[1] == leader.inputs[1];
  if (op.phase != Phase::input_gradient) return op.inputs[0] == leader.inputs[0];
  return graph.local_shape(op.outputs[0]) == graph.local_shape(leader.outputs[0]);
}

/// The elements that it goes through. The gradient of a broadcast factor also adds them up.
std::int64_t swept_elements(const Graph& graph, const Op& op) {
  const std::int64_t results = graph.local_elements(op.outputs.front());
  return op.kind == OpKind::multiply ? std::max(results, graph.local_elements(op.inputs.front()))
                                     : results;
}

bool fuses(const Graph& graph, const OpGroup& group, const Op& op, const Fusion& fusion) {
  const Op& leader = graph.ops[group.leader];
  if (leader.phase != op.phase) return false;
  if (leader.kind == OpKind::einsum && packs(graph, leader, op)) return true;
  if (!is_elementwise(op.kind)) return false;
  // Transformer Engine casts to fp8 inside its linear layers, of which only a norm is a part.
  const bool is_norm = leader.kind == OpKind::layer_norm || leader.kind == OpKind::rms_norm;
  if (graph[op.outputs.front()].type == DataType::fp8 && !is_norm) return false;
  const bool adds_bias =
      op.kind == OpKind::add && graph[op.inputs[1]].dims.size() < graph[op.inputs[0]].dims.size();
  switch (leader.kind) {
    case OpKind::collective:
    case OpKind::attention:
    case OpKind::attention_grad:
      return false;
    case OpKind::einsum:
      return reads_result(graph, group, op) &&
             (op.kind == OpKind::accumulate
                  ? fusion.accumulation
                  : adds_bias || (op.kind == OpKind::add && fusion.elementwise));
    default:
      return (op.kind == OpKind::accumulate ? fusion.accumulation
                                            : fusion.elementwise || adds_bias) &&
             swept_elements(graph, graph.ops[group.ops.back()]) == swept_elements(graph, op);
  }
}

}  // namespace

bool is_view(const Graph& graph, const Op& op) {
  return op.kind == OpKind::rename || (op.kind == OpKind::pointwise && op.cost == 0) ||
         (op.kind == OpKind::slice && graph[op.inputs.front()].type == DataType::index);
}

std::vector<OpGroup> group_into_launches(const Graph& graph, const std::vector<int>& ops,
                                         const Fusion& fusion) {
  std::vector<OpGroup> groups;
  // A view rides with the launch that makes its input or, if that is not here, with the next one.
  std::vector<int> views;
  std::vector<int> made_by(graph.tensors.size(), -1);
  for (const int index : ops) {
    const Op& op = graph.ops[index];
    if (is_view(graph, op)) {
      const int maker = made_by[op.outputs.front().id] = made_by[op.inputs.front().id];
      (maker >= 0 ? groups[maker].ops : views).push_back(index);
      continue;
    }
    const bool joins =
        fusion.groups && !groups.empty() &&
        (shares_bucket(graph, groups.back(), op) || fuses(graph, groups.back(), op, fusion));
    if (!joins) groups.push_back({.leader = index});
    std::vector<int>& members = groups.back().ops;
    members.insert(members.end(), views.begin(), views.end());
    members.push_back(index);
    views.clear();
    for (const Tensor output : op.outputs) made_by[output.id] = length(groups) - 1;
  }
  if (groups.empty() && !views.empty()) groups.push_back({.leader = views.front()});
  for (const int view : views) groups.back().ops.push_back(view);
  return groups;
}

}  // namespace stepcast
