#pragma once

// Variants of RMSNorm: without a gain, by groups, with a gate, and over dimensions that are split.

#include "workload/ops/formula.h"

namespace stepcast::ops {

inline Traced root_mean(const Traced& sum_of_squares, double count) {
  constexpr double epsilon = 1e-5;
  return sqrt(sum_of_squares / count + epsilon);
}

/// (x), (x, gain) or (x, gain, gate), as the attribute counts them.
inline void row_norm_formula(const Op& op, Arrays& in, Array& y) {
  const std::vector<Traced>& x = in[0].values();
  const int width = in[0].shard().row_size();
  for (int row = 0; row < length(x); row += width) {
    Traced sum;
    for (int i = row; i < row + width; ++i) sum += x[i] * x[i];
    const Traced root = root_mean(sum, width);
    for (int i = row; i < row + width; ++i) {
      Traced& result = y.values()[i] = x[i] / root;
      if (op.get<int>() > 1) result = result * in[1].values()[i % length(in[1].values())];
      if (op.get<int>() > 2) result = result * in[2].values()[i] * logistic(in[2].values()[i]);
    }
  }
}

/// Normalises the last dimension. A `gain` has x's last dimensions, and may have several. With a
/// `gate`, the result is multiplied by its SiLU.
inline Tensor row_norm(Builder& g, const std::string& name, Tensor x, Tensor gain = {},
                       Tensor gate = {}) {
  const Tensors inputs = present({x, gain, gate});
  return g.apply(formula_op<row_norm_formula>, name, inputs, g.dims_of(x),
                 {.need_replication = {g.last_dim(x)}}, length(inputs));
}

inline void square_sum_formula(const Op& /*op*/, Arrays& in, Array& sums) {
  const std::vector<Traced>& x = in[0].values();
  const int width = length(x) / length(sums.values());
  for (int i = 0; i < length(x); ++i) sums.values()[i / width] += x[i] * x[i];
}

inline constexpr Operator square_sum_op(Pattern::memory_bound, strided_kernel,
                                        emit_formula_gradient<formula_grad_op<square_sum_formula>>,
                                        formula_values<square_sum_formula>,
                                        {.has_reduction = true});

/// For each token of x [batch, seq, ...].
inline Tensor square_sum(Builder& g, const std::string& name, Tensor x) {
  const Dims dims = g.dims_of(x);
  const Tensor sums = g.apply(square_sum_op, name, {x}, {dims[0], dims[1]}, pass_through);
  g[sums].type = DataType::fp32;
  return sums;
}

/// (x, gain, sums of squares)
inline void scale_by_root_formula(const Op& /*op*/, Arrays& in, Array& y) {
  const int width = length(in[1].values());
  for (int i = 0; i < length(y.values()); ++i) {
    y.values()[i] = in[0].values()[i] * in[1].values()[i % width] /
                    root_mean(in[2].values()[i / width], in[0].size(2) * in[0].size(3));
  }
}

/// Normalises all heads of x [batch, seq, heads, head_dim] together. Ranks that hold different
/// heads exchange only one number for each token.
inline Tensor norm_over_heads(Builder& g, const std::string& name, Tensor x, Tensor gain) {
  const Tensor sums = square_sum(g, name + ".squares", x);
  return g.apply(formula_op<scale_by_root_formula>, name, {x, gain, sums}, g.dims_of(x),
                 pass_through);
}

}  // namespace stepcast::ops
