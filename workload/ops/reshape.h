#pragma once

#include <tuple>
#include <utility>

#include "workload/ops/common.h"

namespace stepcast::ops {

/// The same values in the same order, under other dimensions.
inline constexpr Operator reshape_op(
    Pattern::view, strided_kernel, [](Backward& b) { b.emit({b.in(0)}, *b.op.kind, {b.dy()}); },
    copy_values);

/// Replaces the dimension `from` with `to`, of the same size.
inline Tensor rename(Builder& g, Tensor x, Dim from, Dim to) {
  const Dims result = g.dims_of(x, from, to);
  return g.apply(reshape_op, g[x].name, {x}, result,
                 {.need_replication = {g.last_dim(x), result.back()}, .same_factor = {from, to}});
}

inline constexpr Operator detach_op(Pattern::view, strided_kernel, no_gradient, copy_values,
                                    {.stops_gradient = true});

/// The same tensor, through which no gradient passes.
inline Tensor detach(Builder& g, Tensor x) {
  return g.apply(detach_op, g[x].name + ".detached", {x}, g.dims_of(x), pass_through);
}

/// Splits or merges one run of dimensions, and keeps the others.
inline Tensor reshape(Builder& g, Tensor x, const Dims& result) {
  const Dims before = g.dims_of(x);
  ShardingRule rule;
  // Only a split of a run's first dimension leaves each rank with consecutive elements.
  for (const auto& [own, other] : {std::tie(before, result), std::tie(result, before)}) {
    bool is_first = true;
    for (const Dim dim : own) {
      if (std::ranges::count(other, dim) == 0)
        (std::exchange(is_first, false) ? rule.same_factor : rule.need_replication).push_back(dim);
    }
  }
  return g.apply(reshape_op, g[x].name + ".reshaped", {x}, result, rule);
}

}  // namespace stepcast::ops
