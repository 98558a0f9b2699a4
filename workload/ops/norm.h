#pragma once

#include "workload/ops/common.h"

namespace stepcast::ops {

/// One row, normalised. LayerNorm is `centred`: it takes out the mean, and RMSNorm doesn't.
template <bool centred>
struct NormalisedRow {
  static double mean(const Row& x) { return x.sum() / static_cast<double>(x.size()); }
  static Row centre(const Row& x) { return x - (centred ? mean(x) : 0); }

  static constexpr double epsilon = 1e-5;
  Row x;
  double deviation = std::sqrt(mean(std::pow(centre(x), 2.0)) + epsilon);
  Row normal = centre(x) / deviation;
};

/// (dy, x, gain) -> dx
template <bool centred>
inline constexpr Operator norm_grad_op(
    Pattern::memory_bound, strided_kernel, no_gradient,
    [](const Invocation& call) -> Results {
      return {call.map_rows([&](int row) -> Row {
        const NormalisedRow<centred> x{call.row(1, row)};
        const Row scaled = call.row(0, row) * call.row(2, 0);
        return (x.centre(scaled) - x.normal * x.mean(scaled * x.normal)) / x.deviation;
      })};
    },
    {.kernels = centred ? KernelCount() : KernelCount{1, FusedKernel::norm, 14, 13}});

/// (dy, x) -> the gain's gradient
template <bool centred>
inline constexpr Operator gain_grad_op(
    Pattern::memory_bound, strided_kernel, no_gradient, [](const Invocation& call) -> Results {
      Row sum(call.row_size(0));
      for (int row = 0; row < length(call.input(0)) / length(sum); ++row)
        sum += call.row(0, row) * NormalisedRow<centred>{call.row(1, row)}.normal;
      return {Values(std::begin(sum), std::end(sum))};
    });

/// (x, gain)
template <bool centred>
inline constexpr Operator norm_op(
    Pattern::norm, strided_kernel,
    [](Backward& b) {
      b.emit({b.in(1)}, gain_grad_op<centred>, {b.dy(), b.in(0)});
      b.emit({b.in(0)}, norm_grad_op<centred>, {b.dy(), b.in(0), b.in(1)});
    },
    [](const Invocation& call) -> Results {
      return {call.map_rows([&](int row) -> Row {
        return NormalisedRow<centred>{call.row(0, row)}.normal * call.row(1, 0);
      })};
    },
    {.kernels = centred ? KernelCount() : KernelCount{1, FusedKernel::norm, 8, 9}});

/// Both norms work along the last dimension. A bias is a separate addition, which the kernel takes
/// in.
inline Tensor layer_norm(Builder& g, const std::string& name, Tensor x, Tensor gain) {
  return g.apply(norm_op<true>, name, {x, gain}, g.dims_of(x),
                 {.need_replication = {g.last_dim(x)}});
}
inline Tensor rms_norm(Builder& g, const std::string& name, Tensor x, Tensor gain) {
  return g.apply(norm_op<false>, name, {x, gain}, g.dims_of(x),
                 {.need_replication = {g.last_dim(x)}});
}

}  // namespace stepcast::ops
