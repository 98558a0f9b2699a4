#pragma once

// Manifold-constrained hyper-connections (mHC). The residual is n streams [batch, seq, stream,
// hidden]. Each token has n weights with which a branch reads them, n with which its result is
// added to them, and n x n with which they are mixed. The head has only the first n.

#include "workload/ops/rms.h"

namespace stepcast::ops {

/// Sinkhorn's iteration, which makes a square matrix's rows and columns add up to 1.
inline void balance(std::span<Traced> matrix, int side) {
  constexpr int iterations = 20;
  for (int round = 0; round < 2 * iterations; ++round) {
    const int along = round % 2 == 0 ? 1 : side;
    for (int line = 0; line < side; ++line) {
      const int first = line * (side / along);
      Traced sum;
      for (int i = 0; i < side; ++i) sum += matrix[first + i * along];
      for (int i = 0; i < side; ++i) matrix[first + i * along] = matrix[first + i * along] / sum;
    }
  }
}

struct StreamSizes {
  int streams = 1;
  int hidden = 1;
};

/// (logits, the streams' sums of squares, a bias for each weight, a scale for each of their kinds)
inline void stream_weights_formula(const Op& op, Arrays& in, Array& weights) {
  const auto [streams, hidden] = op.get<StreamSizes>();
  const int count = weights.size(2);
  for (int token = 0; token < length(in[1].values()); ++token) {
    const Traced root = root_mean(in[1].values()[token], streams * hidden);
    const std::span<Traced> own(&weights.values()[token * count], count);
    for (int i = 0; i < count; ++i) {
      const int kind = std::min(i / streams, 2);
      const Traced logit = in[0].values()[token * count + i] / root * in[3](kind) + in[2](i);
      own[i] = kind == 2 ? exp(logit) : (kind + 1) * logistic(logit);
    }
    if (count > streams) balance(own.subspan(2 * streams), streams);
  }
}

inline Tensor stream_weights(Builder& g, const std::string& name, Tensor logits, Tensor squares,
                             Tensor bias, Tensor scale, StreamSizes sizes) {
  return g.apply(formula_op<stream_weights_formula>, name, {logits, squares, bias, scale},
                 g.dims_of(logits), {.need_replication = {g.last_dim(logits), g.last_dim(scale)}},
                 sizes);
}

/// (streams, weights)
inline void read_streams_formula(const Op& /*op*/, Arrays& in, Array& y) {
  for (int element = 0; element < length(in[0].values()); ++element) {
    const std::vector<int> at = in[0].shard().global_indices(element);
    y(at[0], at[1], at[3]) += in[0].values()[element] * in[1](at[0], at[1], at[2]);
  }
}

inline Tensor read_streams(Builder& g, const std::string& name, Tensor streams, Tensor weights) {
  const Dims dims = g.dims_of(streams);
  return g.apply(formula_op<read_streams_formula>, name, {streams, weights},
                 {dims[0], dims[1], dims[3]}, {.need_replication = {dims[2], g.last_dim(weights)}});
}

/// (streams, weights, the branch's result)
inline void write_streams_formula(const Op& /*op*/, Arrays& in, Array& next) {
  const int streams = next.size(2);
  for (int element = 0; element < length(next.values()); ++element) {
    const std::vector<int> at = next.shard().global_indices(element);
    Traced& sum = next.values()[element] =
        in[2](at[0], at[1], at[3]) * in[1](at[0], at[1], streams + at[2]);
    for (int from = 0; from < streams; ++from)
      sum += in[0](at[0], at[1], from, at[3]) * in[1](at[0], at[1], (2 + from) * streams + at[2]);
  }
}

template <int products>
Kernel write_streams_kernel(const Graph& graph, const Op& op, Bytes traffic) {
  const Tensor streams = op.inputs[0];
  const auto terms =
      static_cast<double>(graph.local_elements(streams) * graph.local_size(streams, 2));
  return Roofline{{2 * products * terms}, graph[streams].type.element, traffic, false};
}

inline constexpr Operator write_streams_grad_op(Pattern::memory_bound, write_streams_kernel<2>,
                                                no_gradient,
                                                formula_gradients<write_streams_formula>);

inline constexpr Operator write_streams_op(Pattern::memory_bound, write_streams_kernel<1>,
                                           emit_formula_gradient<write_streams_grad_op>,
                                           formula_values<write_streams_formula>);

inline Tensor write_streams(Builder& g, const std::string& name, Tensor streams, Tensor weights,
                            Tensor y) {
  const Dims dims = g.dims_of(streams);
  return g.apply(write_streams_op, name, {streams, weights, y}, dims,
                 {.need_replication = {dims[2], g.last_dim(weights)}});
}

}  // namespace stepcast::ops
