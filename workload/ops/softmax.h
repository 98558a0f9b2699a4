#pragma once

#include "workload/ops/common.h"

namespace stepcast::ops {

/// How attention turns scores into weights.
struct CausalSoftmax {
  double scale = 1;
  /// How many tokens a query sees, or 0 for all earlier ones.
  int window = 0;

  static CausalSoftmax of(const Builder& g, Dim head_dim, int window) {
    return {1 / std::sqrt(static_cast<double>(g.graph().dims[head_dim].size)), window};
  }
  [[nodiscard]] bool sees(int query, int key) const {
    return key <= query && (window == 0 || query - key < window);
  }
};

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

inline Results softmax_values(const Invocation& call) {
  const auto& softmax = call.op.get<CausalSoftmax>();
  const LocalShard shard = call.input_shard(0);
  return {call.map_rows([&](int row) -> Row {
    const Row scores = call.row(0, row) * softmax.scale;
    Row weights = std::exp(scores - scores.max());
    for (int key = 0; key < length(weights); ++key) {
      if (!softmax.sees(shard.indices[2][row % shard.size(2)], shard.indices[3][key]))
        weights[key] = 0;
    }
    return weights / weights.sum();
  })};
}

inline constexpr Operator softmax_op(
    Pattern::memory_bound, strided_kernel,
    [](Backward& b) { emit_softmax_gradient(b, b.op.get<CausalSoftmax>().scale); }, softmax_values,
    {.hashed_attribute = [](const Op& op) { return op.get<CausalSoftmax>().window; }});

/// The causal softmax of scores [batch, heads, seq, key], scaled for heads of the width `head_dim`.
inline Tensor causal_softmax(Builder& g, Tensor scores, Dim head_dim, int window) {
  return g.apply(softmax_op, "softmax", {scores}, g.dims_of(scores),
                 {.need_replication = {g.last_dim(scores)}},
                 CausalSoftmax::of(g, head_dim, window));
}

}  // namespace stepcast::ops
