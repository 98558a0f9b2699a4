#pragma once

// The short convolution before a scan: each channel of x [batch, seq, heads, width] over its last
// few tokens within the document, and then SiLU.

#include "workload/documents.h"
#include "workload/ops/formula.h"

namespace stepcast::ops {

struct Convolution {
  Documents documents;
  bool has_bias = false;
};

/// (x, taps [heads, width, tap]), or with a bias [heads, width] after those.
inline void causal_conv_formula(const Op& op, Arrays& in, Array& y) {
  const auto& [documents, has_bias] = op.get<Convolution>();
  for (int element = 0; element < length(y.values()); ++element) {
    const std::vector<int> at = y.shard().global_indices(element);
    const int reach = documents.lengths_in(at[0], at[1] + 1).back();
    Traced sum = has_bias ? in[2](at[2], at[3]) : Traced();
    for (int back = 0; back < std::min(reach, in[1].size(2)); ++back)
      sum += in[1](at[2], at[3], back) * in[0](at[0], at[1] - back, at[2], at[3]);
    y.values()[element] = sum * logistic(sum);
  }
}

template <int products>
Kernel causal_conv_kernel(const Graph& graph, const Op& op, Bytes traffic) {
  const auto terms =
      static_cast<double>(graph.local_elements(op.inputs[0]) * graph.local_size(op.inputs[1], 2));
  return Roofline{{2 * products * terms}, graph[op.inputs[0]].type.element, traffic, false, 1,
                  Specialty::scan};
}

/// Frameworks convolve all of a projection's channels in one kernel.
inline bool convolves_together(const Graph& /*graph*/, const Op& first, const Op& op,
                               bool /*alone*/) {
  return first.pack == op.pack && first.phase == op.phase;
}

inline constexpr Operator causal_conv_grad_op(Pattern::opaque, causal_conv_kernel<2>, no_gradient,
                                              formula_gradients<causal_conv_formula>,
                                              {.joins_launch = convolves_together,
                                               .indexes_weights = true});

template <bool is_saved>
inline constexpr Operator causal_conv_op(Pattern::opaque, causal_conv_kernel<1>,
                                         emit_formula_gradient<causal_conv_grad_op>,
                                         formula_values<causal_conv_formula>,
                                         {.joins_launch = convolves_together,
                                          .indexes_weights = true,
                                          .is_always_recomputed = !is_saved});

/// Convolves each of `inputs`, with new weights. Unless the results are `saved`, backward computes
/// them again.
inline Tensors causal_convs(Builder& g, const Tensors& inputs, Dim tap,
                            const Convolution& convolution, bool saved) {
  const int pack = g.new_pack();
  Tensors results;
  for (const Tensor x : inputs) {
    const Dims dims = g.dims_of(x);
    const std::string name = g[x].name + ".conv";
    const Tensor taps = g.weight(name + ".taps", {dims[2], dims[3], tap});
    const Tensor bias =
        convolution.has_bias ? g.weight(name + ".bias", {dims[2], dims[3]}) : Tensor();
    results.push_back(g.apply(saved ? causal_conv_op<true> : causal_conv_op<false>, name,
                              present({x, taps, bias}), dims, {.need_replication = {dims[1], tap}},
                              convolution));
    g.graph().ops.back().pack = pack;
  }
  return results;
}

}  // namespace stepcast::ops
