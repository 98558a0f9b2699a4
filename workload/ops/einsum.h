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

/// The attribute of a matmul for each of a rank's experts. See `MatmulShape`.
struct PerExpert {
  int streams = 0;
  bool is_ragged = false;
  /// The mean number of tokens with which each expert's are padded.
  double padding = 0;
  bool is_grouped = false;
};

/// Where both operands have an fp32 scale for each short run of values, the kernel multiplies the
/// two for every element of its partial sums. In DeepSeek's profile (deepseek-ai/profile-data),
/// such weight gradients take this many times as long as the matmuls with a weight's square blocks.
inline constexpr double cost_of_two_fine_scales = 1.35;

inline bool has_fine_scales(const NumberFormat& format) {
  return format.scale_bits == 32 && format.block > 0 && format.block <= 256;
}

inline Kernel einsum_kernel(const Graph& graph, const Op& op, Bytes traffic) {
  MatmulShape shape = matmul_shape(graph, op, graph[op.inputs[0]].type.element, traffic);
  if (const auto* experts = std::any_cast<PerExpert>(&op.attributes)) {
    const bool sums_tokens = op.phase == Phase::weight_gradient;
    shape.streams = experts->streams;
    shape.is_grouped = experts->is_grouped;
    shape.is_ragged = experts->is_ragged && !sums_tokens;
    shape.share = 1 + experts->padding / static_cast<double>(sums_tokens ? shape.k : shape.m);
  }
  if (has_fine_scales(graph[op.inputs[0]].type) && has_fine_scales(graph[op.inputs[1]].type))
    shape.share *= cost_of_two_fine_scales;
  return shape;
}

/// A quantized matmul reads its weight's quantized copy.
inline Bytes einsum_traffic(const Graph& graph, const Op& op, Tensor operand) {
  const std::optional<NumberFormat>& copy = graph[operand].quantized;
  return copy && op.gradient_format ? bytes_of(*copy, graph.local_elements(operand))
                                    : graph.local_bytes(operand);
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

inline constexpr Operator einsum_op(
    Pattern::matmul, einsum_kernel, einsum_gradient, product_values,
    {.traffic = einsum_traffic, .infix = " x ", .has_reduction = true, .is_deferrable = true});

/// The product of `a` and `b`, summed over the dimensions that `result` lacks.
inline Tensor einsum(Builder& g, const std::string& name, Tensor a, Tensor b, const Dims& result) {
  return g.apply(einsum_op, name, {a, b}, result, pass_through);
}

}  // namespace stepcast::ops
