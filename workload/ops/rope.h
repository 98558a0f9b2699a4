#pragma once

#include "workload/ops/common.h"

namespace stepcast::ops {

struct Rotation {
  /// The share of each row that is rotated. The kernel still copies the rest.
  double fraction = 1;
  /// The gradient reverses it.
  double direction = 1;
};

inline Results rope_values(const Invocation& call) {
  constexpr double base = 10'000;
  const LocalShard shard = call.input_shard(0);
  const int width = shard.row_size();
  const auto [fraction, direction] = call.op.get<Rotation>();
  const int rotated = std::max(std::min(width, 2), static_cast<int>(width * fraction));
  Values x = call.input(0);
  for (int row = 0; row < length(x); row += width) {
    const int position = shard.global_indices(row)[1];
    for (int pair = 0; pair + 1 < rotated; pair += 2) {
      const double angle = direction * position * std::pow(base, -1.0 * pair / rotated);
      const double first = x[row + pair];
      const double second = x[row + pair + 1];
      x[row + pair] = first * std::cos(angle) - second * std::sin(angle);
      x[row + pair + 1] = first * std::sin(angle) + second * std::cos(angle);
    }
  }
  return {x};
}

inline constexpr Operator rope_op(Pattern::memory_bound, strided_kernel,
                                  [](Backward& b) {
                                    std::any_cast<Rotation&>(b.op.attributes).direction *= -1;
                                    b.emit({b.in(0)}, *b.op.kind, {b.dy()});
                                  },
                                  rope_values,
                                  {.follows_producer = true,
                                   .kernels = {1, FusedKernel::rope, 5, 5}});

/// Rotary position embedding of x [batch, seq, ..., head_dim].
inline Tensor rope(Builder& g, Tensor x, Rotation rotation = {}) {
  return g.apply(rope_op, g[x].name + ".rope", {x}, g.dims_of(x),
                 {.need_replication = {g.last_dim(x)}}, rotation);
}

}  // namespace stepcast::ops
