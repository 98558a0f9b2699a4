#pragma once

#include "workload/ops/common.h"

namespace stepcast::ops {

template <bool forward>
Results repeat_values(const Invocation& call) {
  const LocalShard few = forward ? call.input_shard(0) : call.output_shard();
  const LocalShard many = forward ? call.output_shard() : call.input_shard(0);
  const auto copies =
      static_cast<int>(call.graph.dims[many.dims[2]].size / call.graph.dims[few.dims[2]].size);
  const int width = many.row_size();
  Values result((forward ? many : few).elements());
  for (int element = 0; element < many.elements(); ++element) {
    const int token = element / width / many.size(2);
    const int head = many.indices[2][element / width % many.size(2)] / copies - few.indices[2][0];
    const int original = (token * few.size(2) + head) * width + element % width;
    result.at(forward ? element : original) += call.input(0).at(forward ? original : element);
  }
  return {result};
}

inline constexpr Operator repeat_grad_op(Pattern::memory_bound, strided_kernel, no_gradient,
                                         repeat_values<false>);

inline constexpr Operator repeat_op(
    Pattern::memory_bound, strided_kernel,
    [](Backward& b) { b.emit({b.in(0)}, repeat_grad_op, {b.dy()}); }, repeat_values<true>);

/// Repeats each of the heads `from` of x [batch, seq, from, head_dim] to fill the heads `to`.
inline Tensor repeat(Builder& g, Tensor x, Dim from, Dim to) {
  if (from == to) return x;
  return g.apply(
      repeat_op, g[x].name + ".repeat", {x}, g.dims_of(x, from, to),
      {.need_replication = {g.last_dim(x)}, .same_factor = {from, to}, .shares_entries = true});
}

/// A copy under another dimension of that size. A rank takes its part from the whole of `from`.
inline Tensor take_from_whole(Builder& g, Tensor x, Dim from, Dim to) {
  return g.apply(repeat_op, g[x].name + ".part", {x}, g.dims_of(x, from, to),
                 {.need_replication = {g.last_dim(x), from}});
}

}  // namespace stepcast::ops
