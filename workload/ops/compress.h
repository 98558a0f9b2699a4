#pragma once

// DeepSeek-V4's compression of every `ratio` tokens into one entry: for each channel, the tokens'
// values weighted by a softmax of their gates. With overlap, values and gates are twice as wide,
// and an entry also takes in the first halves of the tokens before its own.
//
// It has two steps, so that a rank needs none of its neighbours' tokens.

#include "workload/ops/formula.h"

namespace stepcast::ops {

/// (values, gates, bias [ratio, width]) -> for each entry's own tokens, the weighted sums and then
/// the sums of the weights.
inline void pool_formula(const Op& /*op*/, Arrays& in, Array& sums) {
  const int ratio = in[2].size(0);
  const int width = in[0].size(2);
  for (int element = 0; element < length(in[0].values()); ++element) {
    const std::vector<int> at = in[0].shard().global_indices(element);
    const int entry = at[1] / ratio;
    if (entry >= sums.size(1)) continue;
    const Traced weight = exp(in[1].values()[element] + in[2](at[1] % ratio, at[2]));
    sums(at[0], entry, at[2]) += weight * in[0].values()[element];
    sums(at[0], entry, width + at[2]) += weight;
  }
}

inline void blend_formula(const Op& /*op*/, Arrays& in, Array& entries) {
  Array& sums = in[0];
  const int width = sums.size(2) / 2;
  const int own = width - entries.size(2);
  for (int element = 0; element < length(entries.values()); ++element) {
    const std::vector<int> at = entries.shard().global_indices(element);
    const auto total = [&](int offset) {
      const Traced before =
          own > 0 && at[1] > 0 ? sums(at[0], at[1] - 1, offset + at[2]) : Traced();
      return before + sums(at[0], at[1], offset + own + at[2]);
    };
    entries.values()[element] = total(0) / total(width);
  }
}

/// From values and gates [batch, seq, width] to [batch, `entry`, `channel`]. `both` is twice as
/// wide as the values.
inline Tensor compress(Builder& g, const std::string& name, Tensor values, Tensor gates,
                       Tensor bias, Dim entry, Dim both, Dim channel) {
  const Dims dims = g.dims_of(values);
  const Tensor sums = g.apply(
      formula_op<pool_formula>, name + ".pool", {values, gates, bias}, {dims[0], entry, both},
      {.need_replication = {dims[2], both, g.dims_of(bias)[0]}, .same_factor = {dims[1], entry}});
  return g.apply(formula_op<blend_formula>, name, {sums}, {dims[0], entry, channel},
                 {.need_replication = {entry, both, channel}});
}

}  // namespace stepcast::ops
