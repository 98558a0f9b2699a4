#pragma once

#include "core/token_dispatch.h"
#include "workload/ops/common.h"
#include "workload/passes/reshard.h"

namespace stepcast::ops {

// The operators that change a tensor's placement, as `Op::movement` describes. Only passes add
// them.

/// The inputs are those of all the group's members, in order, and so are the results.
inline Results collective_values(const Invocation& call) {
  const auto& [kind, axes, gathered_dim, split_dim] = call.op.movement;
  const int members = length(call.inputs);
  const std::vector<std::int64_t> shape = call.graph.local_shape(call.op.inputs[0]);
  const bool maximum = call.graph[call.op.inputs[0]].placement.maximum;
  Values reduced = call.input(0);
  for (int member = 1; member < members; ++member) {
    std::ranges::transform(reduced, call.input(member), reduced.begin(),
                           [&](double a, double b) { return maximum ? std::max(a, b) : a + b; });
  }
  Results results(members, reduced);
  for (int member = 0; member < members && kind != CollectiveKind::all_reduce; ++member) {
    if (kind == CollectiveKind::reduce_scatter) {
      results[member] = cut(reduced, shape, split_dim, member, members);
    } else if (kind == CollectiveKind::send_recv) {
      results[member] = call.input((member + members - 1) % members);
    } else {
      std::vector<Values> pieces;
      pieces.reserve(call.inputs.size());
      for (const Values* input : call.inputs) {
        pieces.push_back(kind == CollectiveKind::all_gather
                             ? *input
                             : cut(*input, shape, split_dim, member, members));
      }
      results[member] = join(pieces, call.graph.local_shape(call.op.outputs[0]), gathered_dim);
    }
  }
  return results;
}

/// The attribute of a collective that moves tokens, or their gates, to or from their experts.
struct TokenExchange {
  bool to_experts = true;
  /// It may run beside compute that doesn't read it.
  bool overlaps = false;
  /// What the network sees of it. `scale` is its size there, relative to that of its tensor.
  CollectiveKind kind = CollectiveKind::all_to_all;
  double scale = 1;
  TokenDispatch dispatch;
};

/// Null for any other operator.
inline const TokenExchange* exchange_of(const Op& op) {
  return op.of_experts ? std::any_cast<TokenExchange>(&op.attributes) : nullptr;
}

/// Collectives on a module's weights or gradients form a bucket. In ring attention, keys and values
/// are sent as a pair, as are tokens and their gates under DeepEP and HybridEP.
inline bool shares_collective(const Graph& /*graph*/, const Op& first, const Op& op, bool alone) {
  if (first.phase != op.phase || first.movement != op.movement) return false;
  const TokenExchange* exchange = exchange_of(op);
  return moves_parameters(op.phase) || (op.movement.kind == CollectiveKind::send_recv && alone) ||
         (exchange != nullptr && deduplicates(exchange->dispatch.dispatcher));
}

inline constexpr Operator collective_op(Pattern::collective, strided_kernel, no_gradient,
                                        collective_values, {.joins_launch = shares_collective});

inline Results slice_values(const Invocation& call) {
  const Mesh& mesh = call.graph.mesh;
  const Movement& movement = call.op.movement;
  return {cut(call.input(0), call.graph.local_shape(call.op.inputs[0]), movement.cut,
              mesh.coordinate(call.context.rank, movement.axes), mesh.size(movement.axes))};
}

/// The data loader gives each rank its own ids and labels, so slicing those is free.
inline bool slices_data(const Graph& graph, const Op& op) {
  return graph[op.inputs.front()].type.element == DataType::index;
}

/// Keeps this rank's part of a replicated tensor.
inline constexpr Operator slice_op(Pattern::memory_bound, strided_kernel, no_gradient, slice_values,
                                   {.traffic = gather_traffic, .is_view = slices_data});

/// Appends a slice or a collective, and returns its result.
inline Tensor add_reshard_step(Graph& graph, Tensor tensor, ReshardStep step, Phase phase) {
  const Tensor moved = graph.add_like(tensor, std::move(step.result));
  const std::string verb(step.is_slice ? "slice" : name_of(step.movement.kind));
  graph.ops.push_back({.kind = step.is_slice ? &slice_op : &collective_op,
                       .name = verb + " " + graph[tensor].name,
                       .inputs = {tensor},
                       .outputs = {moved},
                       .phase = phase,
                       .movement = std::move(step.movement)});
  return moved;
}

}  // namespace stepcast::ops
