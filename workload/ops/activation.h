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

inline double sigmoid_value(double x) { return 1 / (1 + std::exp(-x)); }
inline double silu_value(double x) { return x * sigmoid_value(x); }
inline double silu_slope(double x) { return sigmoid_value(x) * (1 + x * (1 - sigmoid_value(x))); }

inline Tensor silu(Builder& g, Tensor x) {
  return g.apply(activation_op<silu_value, silu_slope>, "silu", {x}, g.dims_of(x), pass_through);
}

inline double sigmoid_slope(double x) { return sigmoid_value(x) * (1 - sigmoid_value(x)); }
inline Tensor sigmoid(Builder& g, Tensor x) {
  return g.apply(activation_op<sigmoid_value, sigmoid_slope>, "sigmoid", {x}, g.dims_of(x),
                 pass_through);
}

inline double squared_relu_value(double x) { return x * std::max(x, 0.0); }
inline double squared_relu_slope(double x) { return 2 * std::max(x, 0.0); }
inline Tensor squared_relu(Builder& g, Tensor x) {
  return g.apply(activation_op<squared_relu_value, squared_relu_slope>, "squared_relu", {x},
                 g.dims_of(x), pass_through);
}

inline double tanh_value(double x) { return std::tanh(x); }
inline double tanh_slope(double x) { return 1 - std::tanh(x) * std::tanh(x); }
/// Soft-capping, in units of its cap.
inline Tensor softcap(Builder& g, Tensor x) {
  return g.apply(activation_op<tanh_value, tanh_slope>, "softcap", {x}, g.dims_of(x), pass_through);
}

}  // namespace stepcast::ops
