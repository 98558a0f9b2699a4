#pragma once

#include "workload/ops/common.h"
#include "workload/passes/reshard.h"

namespace stepcast::ops {

// The operators that change a tensor's placement, as `Op::movement` describes. Only passes add
// them.

/// A collective's result on each member, from each member's input, both in the group's order.
inline std::vector<Values> evaluate_collective(const Graph& graph, const Op& op,
                                               const std::vector<Values>& inputs) {
  const Movement& movement = op.movement;
  const int members = length(inputs);
  const std::vector<std::int64_t> shape_before = graph.local_shape(op.inputs[0]);
  const std::vector<std::int64_t> shape_after = graph.local_shape(op.outputs[0]);
  const bool maximum = graph[op.inputs[0]].placement.maximum;
  Values reduced = inputs.front();
  for (int member = 1; member < members; ++member) {
    std::ranges::transform(reduced, inputs[member], reduced.begin(),
                           [&](double a, double b) { return maximum ? std::max(a, b) : a + b; });
  }
  const auto result_for = [&](int member) {
    std::vector<Values> pieces = inputs;
    switch (movement.kind) {
      case CollectiveKind::all_reduce:
        return reduced;
      case CollectiveKind::reduce_scatter:
        return cut(reduced, shape_before, movement.cut, member, members);
      case CollectiveKind::all_to_all:
        for (Values& piece : pieces)
          piece = cut(piece, shape_before, movement.cut, member, members);
        [[fallthrough]];
      case CollectiveKind::all_gather:
        return join(pieces, shape_after, movement.joined);
      case CollectiveKind::send_recv:
        return inputs[(member + members - 1) % members];
      default:
        throw std::logic_error("no graph holds a collective like " + op.name);
    }
  };
  std::vector<Values> results(members);
  for (int member = 0; member < members; ++member) results[member] = result_for(member);
  return results;
}

/// Those on a module's weights or gradients form a bucket. Keys and values go round a ring in
/// pairs.
inline bool shares_collective(const Graph& /*graph*/, const Op& first, const Op& op, bool alone) {
  return first.phase == op.phase && first.movement == op.movement &&
         (moves_parameters(op.phase) || (op.movement.kind == CollectiveKind::send_recv && alone));
}

inline constexpr Operator collective_op(Pattern::collective, strided_kernel, no_gradient, no_values,
                                        {.joins_launch = shares_collective});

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

/// Keeps this rank's part.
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
