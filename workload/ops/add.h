#pragma once

#include "workload/ops/common.h"

namespace stepcast::ops {

inline Results summed_values(const Invocation& call) {
  return call.map_reduce([](double x, double) { return x; });
}

/// Sums over the dimensions that the result lacks.
inline constexpr Operator sum_op(Pattern::memory_bound, strided_kernel, no_gradient, summed_values);

inline void add_gradient(Backward& b) {
  for (const Tensor term : b.op.inputs) {
    if (b.graph[term].dims == b.graph[b.dy()].dims) {
      b.contribute(term, b.dy());
    } else {
      b.emit({term}, sum_op, {b.dy()});
    }
  }
}

inline constexpr Operator add_op(Pattern::elementwise, streaming_kernel, add_gradient,
                                 [](const Invocation& call) {
                                   return call.map_reduce([](double a, double b) { return a + b; });
                                 },
                                 {.infix = " + ", .is_sum = true});

/// `b` may lack leading dimensions of `a`.
inline Tensor add(Builder& g, const std::string& name, Tensor a, Tensor b) {
  return g.apply(add_op, name, {a, b}, g.dims_of(a), pass_through);
}

inline constexpr Operator broadcast_op(Pattern::memory_bound, strided_kernel, add_gradient,
                                       summed_values);

/// Copies x along the dimensions of `result` that it lacks.
inline Tensor broadcast(Builder& g, const std::string& name, Tensor x, const Dims& result) {
  return g.apply(broadcast_op, name, {x}, result, pass_through);
}

}  // namespace stepcast::ops
