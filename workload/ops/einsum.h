#pragma once

#include "workload/ops/cast.h"
#include "workload/ops/multiply.h"

namespace stepcast::ops {

/// Each index is in the batch if all three operands have it, in k if it is summed over, and
/// otherwise in m or n.
inline MatmulShape matmul_shape(const Graph& graph, const Op& op, DataType type, Bytes traffic) {
  enum Operand : std::uint8_t { left, right, result };
  MatmulShape shape{.type = type, .traffic = traffic};
  for (const Operand operand : {left, right, result}) {
    const Dims& indices = indices_of(graph, op, operand);
    for (int i = 0; i < length(indices); ++i) {
      const auto in = [&](Operand other) {
        return contains(indices_of(graph, op, other), indices[i]);
      };
      if ((operand != right && in(right)) || (operand == result && in(left))) continue;
      std::int64_t* size = in(left) ? &shape.batch : &shape.n;
      if (!in(right)) size = &shape.m;
      if (!in(result)) size = &shape.k;
      *size = checked_multiply(*size, graph.local_size(operand_of(op, operand), i));
    }
  }
  return shape;
}

inline Kernel einsum_kernel(const Graph& graph, const Op& op, Bytes traffic) {
  return matmul_shape(graph, op, graph[op.inputs[0]].type.element, traffic);
}

/// A dense layer's gradient is cast before it is gathered, and an expert's where the expert is.
inline void quantize_gradient(Backward& b) {
  const Tensor dy = b.dy();
  b.dy() = b.graph.add({b.graph[dy].name + ".cast", b.graph[dy].dims, *b.op.gradient_format});
  b.graph.ops.push_back({.kind = &cast_op,
                         .name = b.graph[b.dy()].name,
                         .inputs = {dy},
                         .outputs = {b.dy()},
                         .phase = Phase::input_gradient,
                         .source = b.graph[b.in(1)].of_experts ? b.source : -1});
}

/// A pack's input gradients come first and its weight gradients next, so each run is one launch.
inline void einsum_gradient(Backward& b) {
  if (b.op.gradient_format) b.for_each_in_pack([&] { quantize_gradient(b); });
  for (const int factor : {0, 1})
    b.for_each_in_pack([&] { b.emit({b.in(factor)}, *b.op.kind, {b.dy(), b.in(1 - factor)}); });
}

inline constexpr Operator einsum_op(Pattern::matmul, einsum_kernel, einsum_gradient, product_values,
                                    {.infix = " x ", .has_reduction = true, .is_deferrable = true});

/// The product of `a` and `b`, summed over the dimensions that `result` lacks.
inline Tensor einsum(Builder& g, const std::string& name, Tensor a, Tensor b, const Dims& result) {
  return g.apply(einsum_op, name, {a, b}, result, pass_through);
}

}  // namespace stepcast::ops
