#pragma once

#include "workload/ops/common.h"

namespace stepcast::ops {

inline Results product_values(const Invocation& call) {
  return call.map_reduce([](double a, double b) { return a * b; });
}

inline constexpr Operator multiply_op(Pattern::elementwise, strided_kernel,
                                      [](Backward& b) {
                                        for (const int factor : {0, 1})
                                          b.emit({b.in(factor)}, *b.op.kind,
                                                 {b.dy(), b.in(1 - factor)});
                                      },
                                      product_values, {.infix = " * ", .broadcasts = true});

/// The factors are broadcast to `result`, which by default has the dimensions of `a`.
inline Tensor multiply(Builder& g, const std::string& name, Tensor a, Tensor b,
                       const Dims& result = {}) {
  return g.apply(multiply_op, name, {a, b}, result.empty() ? g.dims_of(a) : result, pass_through);
}

}  // namespace stepcast::ops
