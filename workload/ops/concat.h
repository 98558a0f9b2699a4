#pragma once

#include "workload/ops/common.h"

namespace stepcast::ops {

// Concatenation and slicing along the last dimension, which are each other's gradients. The
// attribute of `narrow` and `pad` is the offset of the short row within the long one.

inline constexpr Operator pad_op(
    Pattern::memory_bound, strided_kernel, no_gradient, [](const Invocation& call) -> Results {
      return {call.map_rows([&, size = call.output_shard().row_size()](int row) {
        Row padded(size);
        padded[std::slice(call.op.get<int>(), call.row_size(0), 1)] = call.row(0, row);
        return padded;
      })};
    });

inline constexpr Operator narrow_op(
    Pattern::memory_bound, strided_kernel, [](Backward& b) { b.emit({b.in(0)}, pad_op, {b.dy()}); },
    [](const Invocation& call) -> Results {
      const std::slice part(call.op.get<int>(), call.output_shard().row_size(), 1);
      return {call.map_rows([&](int row) -> Row { return call.row(0, row)[part]; })};
    },
    {.hashed_attribute = int_attribute});

inline constexpr Operator concat_op(
    Pattern::memory_bound, strided_kernel,
    [](Backward& b) {
      for (int offset = 0; const Tensor part : b.op.inputs) {
        b.op.attributes = offset;
        b.emit({part}, narrow_op, {b.dy()});
        offset += static_cast<int>(b.graph.dims[b.graph[part].dims.back()].size);
      }
    },
    [](const Invocation& call) -> Results {
      return {call.map_rows([&](int row) {
        Row joined(call.row_size(0) + call.row_size(1));
        joined[std::slice(0, call.row_size(0), 1)] = call.row(0, row);
        joined[std::slice(call.row_size(0), call.row_size(1), 1)] = call.row(1, row);
        return joined;
      })};
    });

/// Concatenates the last dimensions of `a` and `b` into the dimension `joined`.
inline Tensor concat(Builder& g, Tensor a, Tensor b, Dim joined) {
  Dims result = g.dims_of(a);
  result.back() = joined;
  return g.apply(concat_op, g[a].name + ".joined", {a, b}, result,
                 {.need_replication = {g.last_dim(a), g.last_dim(b), joined}});
}

/// The `part` of each row that starts at `offset`.
inline Tensor narrow(Builder& g, Tensor x, Dim part, int offset) {
  return g.apply(narrow_op, g[x].name + ".part", {x}, g.dims_of(x, g.last_dim(x), part),
                 {.need_replication = {g.last_dim(x), part}}, offset);
}

}  // namespace stepcast::ops
