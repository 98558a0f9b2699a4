#pragma once

#include "workload/ops/common.h"

namespace stepcast::ops {

inline Results rope_values(const Invocation& call) {
  constexpr double base = 10'000;
  const LocalShard shard = call.input_shard(0);
  const int width = shard.row_size();
  Values x = call.input(0);
  for (int row = 0; row < length(x); row += width) {
    const int position = shard.global_indices(row)[1];
    for (int pair = 0; pair + 1 < width; pair += 2) {
      const double angle = call.op.get<double>() * position * std::pow(base, -1.0 * pair / width);
      const double first = x[row + pair];
      const double second = x[row + pair + 1];
      x[row + pair] = first * std::cos(angle) - second * std::sin(angle);
      x[row + pair + 1] = first * std::sin(angle) + second * std::cos(angle);
    }
  }
  return {x};
}

/// Its attribute is the direction of the rotation, which the gradient reverses.
inline constexpr Operator rope_op(Pattern::memory_bound, strided_kernel,
                                  [](Backward& b) {
                                    b.op.attributes = -b.op.get<double>();
                                    b.emit({b.in(0)}, *b.op.kind, {b.dy()});
                                  },
                                  rope_values, {.follows_producer = true});

/// Rotary position embedding of x [batch, seq, heads, head_dim].
inline Tensor rope(Builder& g, Tensor x) {
  return g.apply(rope_op, g[x].name + ".rope", {x}, g.dims_of(x),
                 {.need_replication = {g.last_dim(x)}}, 1.0);
}

}  // namespace stepcast::ops
