#pragma once

#include "workload/ops/common.h"
#include "workload/ops/mask.h"

namespace stepcast::ops {

/// How attention turns scores into weights.
struct MaskedSoftmax {
  Mask mask;
  double scale = 1;
  /// Under ALiBi, the number of heads.
  int alibi_heads = 0;

  /// What is added to a scaled score.
  [[nodiscard]] double bias(int head, int query, int key) const {
    return alibi_heads == 0 ? 0 : std::exp2(-8.0 * (head + 1) / alibi_heads) * (key - query);
  }
};

/// A head's sink is one more logit in each of its softmaxes, which has no value to go with it.
inline double& sink_of(const Invocation& call, Values& sinks, int head) {
  return sinks.at(head - call.input_shard(length(call.inputs) - 1).indices[0].front());
}

/// (dy, y) -> dx. Its attribute is the scale.
inline constexpr Operator softmax_grad_op(Pattern::memory_bound, strided_kernel, no_gradient,
                                          [](const Invocation& call) -> Results {
                                            return {call.map_rows([&](int row) -> Row {
                                              const Row dy = call.row(0, row);
                                              const Row y = call.row(1, row);
                                              return y * (dy - (dy * y).sum()) *
                                                     call.op.get<double>();
                                            })};
                                          });

inline void emit_softmax_gradient(Backward& b, double scale) {
  b.op.attributes = scale;
  b.emit({b.in(0)}, softmax_grad_op, {b.dy(), b.out(0)});
}

/// (dy, y, sinks) -> the sinks' gradient
inline constexpr Operator sink_grad_op(
    Pattern::memory_bound, strided_kernel, no_gradient,
    [](const Invocation& call) -> Results {
      const LocalShard shard = call.input_shard(0);
      Values gradient(call.input(2).size());
      for (int row = 0; row < shard.elements() / shard.row_size(); ++row) {
        const Row y = call.row(1, row);
        sink_of(call, gradient, shard.global_indices(row * shard.row_size())[1]) -=
            (1 - y.sum()) * (call.row(0, row) * y).sum();
      }
      return {gradient};
    },
    {.indexes_weights = true});

inline Results softmax_values(const Invocation& call) {
  const auto& softmax = call.op.get<MaskedSoftmax>();
  const LocalShard shard = call.input_shard(0);
  Values sinks = length(call.inputs) > 1 ? call.input(1) : Values();
  return {call.map_rows([&](int row) -> Row {
    const std::vector<int> at = shard.global_indices(row * shard.row_size());
    const auto [first, last] = softmax.mask.keys_of(at[0], at[2]);
    Row scores = call.row(0, row) * softmax.scale;
    for (int index = 0; index < length(scores); ++index) {
      const int key = shard.indices[3][index];
      scores[index] += key < first || key > last ? -HUGE_VAL : softmax.bias(at[1], at[2], key);
    }
    const double sink = sinks.empty() ? -HUGE_VAL : sink_of(call, sinks, at[1]);
    const Row weights = std::exp(scores - scores.max());
    return weights / (weights.sum() + std::exp(sink - scores.max()));
  })};
}

inline void masked_softmax_gradient(Backward& b) {
  if (length(b.op.inputs) > 1) b.emit({b.in(1)}, sink_grad_op, {b.dy(), b.out(0), b.in(1)});
  emit_softmax_gradient(b, b.op.get<MaskedSoftmax>().scale);
}

/// (scores), or (scores, sinks)
inline constexpr Operator softmax_op(
    Pattern::memory_bound, strided_kernel, masked_softmax_gradient, softmax_values,
    {.hashed_attribute = [](const Op& op) { return op.get<MaskedSoftmax>().mask.window; },
     .indexes_weights = true});

/// Of scores [batch, heads, seq, key], perhaps with sinks [heads].
inline Tensor masked_softmax(Builder& g, Tensor scores, const MaskedSoftmax& softmax,
                             Tensor sinks) {
  return g.apply(softmax_op, "softmax", present({scores, sinks}), g.dims_of(scores),
                 {.need_replication = {g.last_dim(scores)}}, softmax);
}

}  // namespace stepcast::ops
