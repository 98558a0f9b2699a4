#pragma once

#include "workload/ops/common.h"

namespace stepcast::ops {

/// A rank that doesn't hold an id's row contributes zeros.
template <bool forward>
Results embedding_values(const Invocation& call) {
  const LocalShard table = forward ? call.input_shard(0) : call.output_shard();
  const int width = table.row_size();
  Values result(call.output_shard().elements());
  for (int token = 0; token < length(call.input(1)); ++token) {
    const int row = static_cast<int>(call.input(1)[token]) - table.indices[0].front();
    for (int i = 0; row >= 0 && row < table.size(0) && i < width; ++i)
      result[(forward ? token : row) * width + i] +=
          call.input(0)[(forward ? row : token) * width + i];
  }
  return {result};
}

/// (dy, ids) -> the table's gradient
inline constexpr Operator embedding_grad_op(Pattern::memory_bound, strided_kernel, no_gradient,
                                            embedding_values<false>,
                                            {.is_deferrable = true, .kernels = {8}});

inline constexpr Operator embedding_op(Pattern::memory_bound, strided_kernel,
                                       [](Backward& b) {
                                         b.emit({b.in(0)}, embedding_grad_op, {b.dy(), b.in(1)});
                                       },
                                       embedding_values<true>,
                                       {.traffic = gather_traffic, .has_reduction = true});

/// Looks up the rows of table [vocab, hidden]. Splitting the vocabulary leaves partial sums.
inline Tensor embedding(Builder& g, const std::string& name, Tensor table, Tensor ids) {
  Dims result = g.dims_of(ids);
  result.push_back(g.last_dim(table));
  return g.apply(embedding_op, name, {table, ids}, result, pass_through);
}

}  // namespace stepcast::ops
