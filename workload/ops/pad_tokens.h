#pragma once

#include "workload/ops/formula.h"

namespace stepcast::ops {

/// Copies between a sequence's first tokens, of which the rank may hold only some, and all of
/// those.
template <bool pads>
void first_tokens_formula(const Op& /*op*/, Arrays& in, Array& result) {
  Array& sequence = pads ? result : in[0];
  Array& first = pads ? in[0] : result;
  for (int element = 0; element < length(sequence.values()); ++element) {
    const std::vector<int> at = sequence.shard().global_indices(element);
    if (at[1] >= first.size(1)) continue;
    Traced& own = sequence.values()[element];
    pads ? own = first.at(at) : first.at(at) = own;
  }
}

inline constexpr Operator first_tokens_op(Pattern::memory_bound, strided_kernel, no_gradient,
                                          formula_values<first_tokens_formula<false>>);
inline constexpr Operator pad_tokens_op(
    Pattern::memory_bound, strided_kernel,
    [](Backward& b) { b.emit({b.in(0)}, first_tokens_op, {b.dy()}); },
    formula_values<first_tokens_formula<true>>);

/// Puts x [batch, some tokens, hidden] at the start of sequences `seq` of zeros.
inline Tensor pad_tokens(Builder& g, const std::string& name, Tensor x, Dim seq) {
  const Dim tokens = g.dims_of(x)[1];
  return g.apply(pad_tokens_op, name, {x}, g.dims_of(x, tokens, seq),
                 {.need_replication = {tokens}});
}

}  // namespace stepcast::ops
