#pragma once

#include <utility>

#include "workload/ops/einsum.h"
#include "workload/passes/splits.h"
#include "workload/program/kernels.h"

namespace stepcast::ops {

// The operators of STG's sheets. They state their operands' placements, and have a cost but no
// meaning on numbers.

inline Results no_values(const Invocation& call) {
  throw std::logic_error("the interpreter cannot evaluate " + call.op.name);
}

/// Emits `kind` for the gradient of one input, reading dy and the inputs for which `saves` holds.
/// The gradient is split as that input is, and partial on every other axis that divides the work.
template <class Saves>
void emit_stated_gradient(Backward& b, int input, const Operator& kind, Saves saves) {
  const std::vector<RequiredPlacement> stated = b.graph.ops[b.source].stated;
  Tensors inputs{b.dy()};
  b.op.stated = {stated.back()};
  b.op.stated.front().placement.partial.clear();
  for (int saved = 0; saved < length(b.op.inputs); ++saved) {
    if (!saves(saved)) continue;
    inputs.push_back(b.in(saved));
    b.op.stated.push_back(stated[saved]);
  }
  Placement& gradient = b.op.stated.emplace_back(stated[input]).placement;
  const AxisList was_partial = std::exchange(gradient.partial, {});
  for (Axis axis = 0; axis < b.graph.mesh.axis_count(); ++axis) {
    const bool divides = std::ranges::any_of(
        stated, [&](const RequiredPlacement& each) { return each.placement.splits_on(axis); });
    if (divides && !gradient.splits_on(axis) && !contains(was_partial, axis))
      gradient.partial.push_back(axis);
  }
  b.emit({b.in(input)}, kind, std::move(inputs));
}

inline void sheet_sum_gradient(Backward& b);

inline constexpr Operator sheet_identity_op(Pattern::view, strided_kernel, sheet_sum_gradient,
                                            no_values);
inline constexpr Operator sheet_add_op(Pattern::elementwise, streaming_kernel, sheet_sum_gradient,
                                       no_values, {.infix = " + ", .is_sum = true});

inline void sheet_sum_gradient(Backward& b) {
  for (int input = 0; input < length(b.op.inputs); ++input) {
    if (b.graph[b.in(input)].dims == b.graph[b.dy()].dims) {
      b.contribute(b.in(input), b.dy());
    } else {
      emit_stated_gradient(b, input, sheet_identity_op, [](int) { return false; });
    }
  }
}

/// A product's gradient reads the other factor, and any other function's reads its arguments.
inline void sheet_product_gradient(Backward& b) {
  const int inputs = length(b.op.inputs);
  for (int input = 0; input < inputs; ++input)
    emit_stated_gradient(b, input, *b.op.kind,
                         [&](int each) { return inputs != 2 || each != input; });
}

/// Sheets also write elementwise products and dot products as einsums, and no matmul runs those.
inline Kernel sheet_einsum_kernel(const Graph& graph, const Op& op, Bytes traffic) {
  const MatmulShape shape = matmul_shape(graph, op, graph.sheet_type(), traffic);
  if (shape.k > 1 && (shape.m > 1 || shape.n > 1)) return shape;
  return Roofline{flops_of(shape) * 0.5, shape.type, traffic, false};
}

inline constexpr Operator sheet_einsum_op(
    Pattern::matmul, sheet_einsum_kernel, sheet_product_gradient, no_values,
    {.infix = " x ", .has_reduction = true, .is_deferrable = true});

inline constexpr Operator sheet_pointwise_op(Pattern::elementwise, strided_kernel,
                                             sheet_product_gradient, no_values,
                                             {.is_view = [](const Graph&, const Op& op) {
                                               return op.flops_per_element == 0;
                                             }});

/// Reshapes, joins, repeats or cuts, so its gradient needs no saved input.
inline constexpr Operator sheet_rearrange_op(
    Pattern::memory_bound, strided_kernel,
    [](Backward& b) {
      for (int input = 0; input < length(b.op.inputs); ++input)
        emit_stated_gradient(b, input, *b.op.kind, [](int) { return false; });
    },
    no_values);

/// As with a matmul, the gradients take twice the forward work in all.
inline void sheet_custom_gradient(Backward& b) {
  const Op op = b.op;
  const auto local_elements = [&](int operand) {
    auto size = static_cast<double>(b.graph.local_elements(operand_of(op, operand)));
    for (const AxisList& axes : op.stated[operand].placement.split) size /= b.graph.mesh.size(axes);
    return size;
  };
  const int inputs = length(op.inputs);
  for (int input = 0; input < inputs; ++input) {
    b.op.flops_per_element =
        2 * op.flops_per_element / inputs * local_elements(inputs) / local_elements(input);
    emit_stated_gradient(b, input, *op.kind, [](int) { return true; });
  }
}

/// A gradient's FLOPs count by the elements of its result, but a plan divides its work as it does
/// dy.
inline Tensors partition_sheet_custom(Graph& graph, const Op& op,
                                      const std::vector<TensorInfo>& results,
                                      const Splits& splits) {
  Tensors made = add_split_op(graph, op, results, splits);
  const auto parts = [&](Tensor tensor) {
    double product = 1;
    for (const AxisList& axes : graph[tensor].placement.split) product *= graph.mesh.size(axes);
    return product;
  };
  if (op.phase >= Phase::input_gradient)
    graph.ops.back().flops_per_element *= parts(made[0]) / parts(op.inputs[0]);
  return made;
}

inline constexpr Operator sheet_custom_op(Pattern::memory_bound, strided_kernel,
                                          sheet_custom_gradient, no_values,
                                          {.partition = partition_sheet_custom,
                                           .has_reduction = true});

}  // namespace stepcast::ops
