#include "workload/program/fusion.h"

#include <algorithm>

namespace stepcast {
namespace {

bool shares_bucket(const Op& leader, const Op& op) {
  if (leader.kind != op.kind) return false;
  if (op.kind == OpKind::adam) return true;
  if (leader.phase != op.phase) return false;
  const bool moves_parameters = op.phase != Phase::forward && !is_backward(op.phase);
  if (op.kind == OpKind::accumulate) return moves_parameters;
  return op.kind == OpKind::collective && leader.movement == op.movement &&
         (moves_parameters || op.movement.kind == CollectiveKind::send_recv);
}

bool fuses(const Graph& graph, const OpGroup& group, const Op& op) {
  const Op& leader = graph.ops[group.leader];
  if (!is_elementwise(op.kind) || leader.phase != op.phase) return false;
  const Tensor last_result = graph.ops[group.ops.back()].outputs.front();
  switch (leader.kind) {
    case OpKind::collective:
    case OpKind::attention:
    case OpKind::attention_grad:
      return false;
    case OpKind::einsum:
      return (op.kind == OpKind::add || op.kind == OpKind::accumulate) &&
             std::ranges::count(op.inputs, last_result) > 0;
    default:
      return graph.local_elements(last_result) == graph.local_elements(op.outputs.front());
  }
}

}  // namespace

bool is_view(const Graph& graph, const Op& op) {
  return op.kind == OpKind::rename ||
         (op.kind == OpKind::slice && graph[op.inputs.front()].type == DataType::index);
}

std::vector<OpGroup> group_into_launches(const Graph& graph, const std::vector<int>& ops,
                                         bool fuse) {
  std::vector<OpGroup> groups;
  std::vector<int> views;  // They ride with the launch that follows them.
  for (const int index : ops) {
    const Op& op = graph.ops[index];
    if (is_view(graph, op)) {
      views.push_back(index);
      continue;
    }
    const bool joins = !groups.empty() && (shares_bucket(graph.ops[groups.back().leader], op) ||
                                           (fuse && fuses(graph, groups.back(), op)));
    if (!joins) groups.push_back({.leader = index});
    std::vector<int>& members = groups.back().ops;
    members.insert(members.end(), views.begin(), views.end());
    members.push_back(index);
    views.clear();
  }
  for (const int view : views) groups.at(groups.size() - 1).ops.push_back(view);
  return groups;
}

}  // namespace stepcast
