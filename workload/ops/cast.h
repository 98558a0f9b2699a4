#pragma once

#include "workload/ops/common.h"

namespace stepcast::ops {

inline bool quantizes(const Graph& graph, const Op& cast) {
  return is_quantized(graph[cast.outputs.front()].type);
}

inline Kernel cast_kernel(const Graph& graph, const Op& op, Bytes traffic) {
  return (quantizes(graph, op) ? strided_kernel : streaming_kernel)(graph, op, traffic);
}

inline Bytes cast_traffic(const Graph& graph, const Op& op, Tensor operand) {
  return graph.local_bytes(operand) *
         (operand == op.outputs.front() ? int{graph[operand].type.copies} : op.input_passes);
}

/// The optimizer upcasts all gradients at once. A pack's gradients lie in one tensor.
inline bool casts_together(const Graph& graph, const Op& first, const Op& op, bool /*alone*/) {
  return op.phase == Phase::upcast || (first.phase == op.phase && is_backward(op.phase) &&
                                       quantizes(graph, first) && quantizes(graph, op));
}

inline void cast_gradient(Backward& b) {
  if (b.graph[b.dy()].type == b.graph[b.in(0)].type) return b.contribute(b.in(0), b.dy());
  b.emit({b.in(0)}, *b.op.kind, {b.dy()});
}

inline constexpr Operator cast_op(Pattern::elementwise, cast_kernel, cast_gradient, copy_values,
                                  {.traffic = cast_traffic, .joins_launch = casts_together});

inline Tensor cast(Builder& g, Tensor x, NumberFormat type) {
  if (g[x].type == type) return x;
  const Tensor y = g.apply(cast_op, g[x].name + ".cast", {x}, g.dims_of(x), pass_through);
  g[y].type = type;
  return y;
}

}  // namespace stepcast::ops
