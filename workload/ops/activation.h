#pragma once

#include <numbers>

#include "workload/ops/common.h"

namespace stepcast::ops {

/// (dy, x) -> dx
template <double (*slope)(double)>
inline constexpr Operator activation_grad_op(Pattern::elementwise, strided_kernel, no_gradient,
                                             [](const Invocation& call) {
                                               return call.map_reduce([](double dy, double x) {
                                                 return dy * slope(x);
                                               });
                                             });

template <double (*value)(double), double (*slope)(double)>
inline constexpr Operator activation_op(
    Pattern::elementwise, strided_kernel,
    [](Backward& b) { b.emit({b.in(0)}, activation_grad_op<slope>, {b.dy(), b.in(0)}); },
    [](const Invocation& call) {
      return call.map_reduce([](double x, double) { return value(x); });
    },
    {.is_activation = true});

inline double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
inline double gelu_value(double x) { return x * normal_cdf(x); }
inline double gelu_slope(double x) {
  return normal_cdf(x) + x * std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi);
}

inline Tensor gelu(Builder& g, Tensor x) {
  return g.apply(activation_op<gelu_value, gelu_slope>, "gelu", {x}, g.dims_of(x), pass_through);
}

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
inline double silu_value(double x) { return x * sigmoid(x); }
inline double silu_slope(double x) { return sigmoid(x) * (1 + x * (1 - sigmoid(x))); }

inline Tensor silu(Builder& g, Tensor x) {
  return g.apply(activation_op<silu_value, silu_slope>, "silu", {x}, g.dims_of(x), pass_through);
}

}  // namespace stepcast::ops
