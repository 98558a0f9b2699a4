#pragma once

#include "workload/ops/common.h"

namespace stepcast::ops {

/// Sums over the dimensions that the result lacks.
inline constexpr Operator sum_op(Pattern::memory_bound, strided_kernel, no_gradient,
                                 [](const Invocation& call) {
                                   return call.map_reduce([](double x, double) { return x; });
                                 });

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

}  // namespace stepcast::ops
