#pragma once

// The gated delta rule. Each head has a state [key_dim, value_dim], which decays, is corrected
// towards mapping the token's key to its value, and is read with the query. It starts at 0 in each
// document.
//
// Its cost is that of the chunked kernels of flash-linear-attention (gated_delta_rule/chunk.py at
// bc3b101), which pass their intermediates and one state for each chunk through memory.

#include "workload/documents.h"
#include "workload/ops/formula.h"

namespace stepcast::ops {

inline constexpr int delta_rule_chunk = 64;

/// q and k are [batch, seq, heads, key_dim] with a mean square of 1, v is [batch, seq, heads,
/// value_dim], and the gates are [batch, seq, heads]. The weights are [heads].
struct DeltaInputs {
  Tensor q, k, v, beta, alpha, a_log, dt_bias;
};

inline void scan_delta_head(const Op& op, Arrays& in, Array& y, int sample, int head) {
  enum Input : std::uint8_t { q, k, v, beta, alpha, a_log, dt_bias };
  const int width = in[k].size(3);
  const double unit = 1 / std::sqrt(width);
  const std::vector<int> starts = op.get<Documents>().starts_in(sample, y.size(1));
  std::vector<Traced> state;
  for (int token = 0; token < y.size(1); ++token) {
    if (starts[token] == token) state.assign(y.size(3) * width, 0);
    const Traced step = softplus(in[alpha](sample, token, head) + in[dt_bias](head));
    const Traced decay = exp(0 - exp(in[a_log](head)) * step);
    const Traced strength = logistic(in[beta](sample, token, head));
    for (const int channel : y.along(3)) {
      const std::span<Traced> column(&state[channel * width], width);
      Traced miss = in[v](sample, token, head, channel);
      for (int i = 0; i < width; ++i) {
        column[i] = column[i] * decay;
        miss = miss - column[i] * in[k](sample, token, head, i) * unit;
      }
      for (int i = 0; i < width; ++i) {
        column[i] += strength * miss * in[k](sample, token, head, i) * unit;
        y(sample, token, head, channel) += column[i] * in[q](sample, token, head, i) / width;
      }
    }
  }
}

inline void delta_rule_formula(const Op& op, Arrays& in, Array& y) {
  for (const int sample : y.along(0)) {
    for (const int head : y.along(2)) scan_delta_head(op, in, y, sample, head);
  }
}

template <bool backward>
Kernel delta_rule_kernel(const Graph& graph, const Op& op, Bytes traffic) {
  const Tensor k = op.inputs[1];
  const Tensor v = op.inputs[2];
  const auto keys = static_cast<double>(graph.local_elements(k));
  const auto values = static_cast<double>(graph.local_elements(v));
  const double states = keys * static_cast<double>(graph.local_size(v, 3));
  // Within a chunk: k x k, q x k, the triangular solve applied to k and to v, and scores x v. Then
  // the state is read with the keys and the queries, and updated.
  const double flops = 2 * (delta_rule_chunk * (3 * keys + 2 * values) + 3 * states);
  // Beside the operands themselves: so many more passes over tensors of the keys' and the values'
  // sizes, and a write and a read of each chunk's state, and in backward of its gradient.
  const Bytes internal = graph.local_bytes(k) * (backward ? 17 : 5) +
                         graph.local_bytes(v) * (backward ? 12 : 4) +
                         Bytes(checked_round(states / delta_rule_chunk * (backward ? 8 : 4)));
  return Roofline{{flops * (backward ? 3 : 1)},
                  graph[k].type.element,
                  traffic + internal,
                  false,
                  1,
                  Specialty::scan};
}

/// `chunk_gated_delta_rule_bwd` launches 8 Triton kernels and 2 additions.
inline constexpr Operator delta_rule_grad_op(Pattern::opaque, delta_rule_kernel<true>, no_gradient,
                                             formula_gradients<delta_rule_formula>,
                                             {.indexes_weights = true, .kernels = {10}});
inline constexpr Operator delta_rule_op(Pattern::opaque, delta_rule_kernel<false>,
                                        emit_formula_gradient<delta_rule_grad_op>,
                                        formula_values<delta_rule_formula>,
                                        {.indexes_weights = true, .kernels = {5}});

/// `chunk` has the size `delta_rule_chunk`. Each chunk's solved triangle is saved for backward.
inline Tensor delta_rule(Builder& g, const DeltaInputs& in, Dim chunk, const Documents& documents) {
  const Dims dims = g.dims_of(in.v);
  const Tensor y =
      g.apply(delta_rule_op, "scan", {in.q, in.k, in.v, in.beta, in.alpha, in.a_log, in.dt_bias},
              dims, {.need_replication = {dims[1], dims[3], g.last_dim(in.k), chunk}}, documents);
  g.add_output("scan.triangles", {dims[0], dims[1], dims[2], chunk}, g[y].type.element);
  return y;
}

}  // namespace stepcast::ops
