#pragma once

// Mamba-2's selective scan. Each head has a state [head_dim, state], which decays, takes in the
// outer product of x and B, and is read with C. It starts at 0 in each document.
//
// Its cost is that of the chunked kernels of mamba_ssm (ssd_combined.py at e9594ce). They pass one
// state for each chunk through memory, and that traffic takes longer than their matmuls.

#include "workload/documents.h"
#include "workload/ops/formula.h"

namespace stepcast::ops {

struct MambaScan {
  int chunk = 1;
  Documents documents;
};

/// x is [batch, seq, heads, head_dim], b and c are [batch, seq, groups, state], and dt is
/// [batch, seq, heads]. The weights are [heads].
struct MambaInputs {
  Tensor x, b, c, dt, a_log, d, dt_bias;
};

inline void scan_mamba_head(const Op& op, Arrays& in, Array& y, int sample, int head) {
  enum Input : std::uint8_t { x, b, c, dt, a_log, d, dt_bias };
  const int group = head / (y.size(2) / in[b].size(2));
  const int states = in[b].size(3);
  const std::vector<int> starts = op.get<MambaScan>().documents.starts_in(sample, y.size(1));
  std::vector<Traced> state;
  for (int token = 0; token < y.size(1); ++token) {
    if (starts[token] == token) state.assign(y.size(3) * states, 0);
    const Traced step = softplus(in[dt](sample, token, head) + in[dt_bias](head));
    const Traced decay = exp(0 - exp(in[a_log](head)) * step);
    for (const int channel : y.along(3)) {
      const Traced input = in[x](sample, token, head, channel);
      Traced& output = y(sample, token, head, channel) = in[d](head) * input;
      for (int index = 0; index < states; ++index) {
        Traced& held = state[channel * states + index];
        held = held * decay + step * input * in[b](sample, token, group, index);
        output += held * in[c](sample, token, group, index);
      }
    }
  }
}

inline void mamba_scan_formula(const Op& op, Arrays& in, Array& y) {
  for (const int sample : y.along(0)) {
    for (const int head : y.along(2)) scan_mamba_head(op, in, y, sample, head);
  }
}

template <bool backward>
Kernel mamba_scan_kernel(const Graph& graph, const Op& op, Bytes traffic) {
  const Tensor x = op.inputs[0];
  const auto channels = static_cast<double>(graph.local_elements(x));
  const auto group_states = static_cast<double>(graph.local_elements(op.inputs[1]));
  const auto states = static_cast<double>(graph.local_size(op.inputs[1], 3));
  const auto chunk = static_cast<double>(op.get<MambaScan>().chunk);
  // C x B within each chunk and its product with x, and each chunk's state, made and then read.
  const double flops = 2 * (group_states * chunk + channels * (chunk + 2 * states));
  // Forward writes each chunk's state in fp32, passes it on in 16 bits, and reads x twice. Backward
  // does that again, the same for the states' gradients, and reads x and dy five times each.
  const double state_bytes = backward ? 34 : 12;
  const int further_reads = backward ? 8 : 1;
  const Bytes internal = Bytes(checked_round(channels * states / chunk * state_bytes)) +
                         graph.local_bytes(x) * further_reads;
  return Roofline{{flops * (backward ? 3 : 1)},
                  graph[x].type.element,
                  traffic + internal,
                  false,
                  1,
                  Specialty::scan};
}

/// `_mamba_chunk_scan_combined_bwd` launches 14 Triton kernels and 7 eager ones.
inline constexpr Operator mamba_scan_grad_op(Pattern::opaque, mamba_scan_kernel<true>, no_gradient,
                                             formula_gradients<mamba_scan_formula>,
                                             {.indexes_weights = true, .kernels = {21}});
inline constexpr Operator mamba_scan_op(Pattern::opaque, mamba_scan_kernel<false>,
                                        emit_formula_gradient<mamba_scan_grad_op>,
                                        formula_values<mamba_scan_formula>,
                                        {.indexes_weights = true, .kernels = {5}});

inline Tensor mamba_scan(Builder& g, const MambaInputs& in, const MambaScan& scan) {
  const Dims dims = g.dims_of(in.x);
  return g.apply(mamba_scan_op, "scan", {in.x, in.b, in.c, in.dt, in.a_log, in.d, in.dt_bias}, dims,
                 {.need_replication = {dims[1], dims[3], g.last_dim(in.b)},
                  .same_factor = {dims[2], g.dims_of(in.b)[2]},
                  .shares_entries = true},
                 scan);
}

}  // namespace stepcast::ops
