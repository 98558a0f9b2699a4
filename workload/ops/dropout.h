#pragma once

#include "workload/ops/multiply.h"

namespace stepcast::ops {

/// What dropout multiplies the element with these global indices by: the same on every rank, in
/// every pass, and with or without sharding. The seed 0 drops nothing.
inline double dropout_factor(const Invocation& call, int seed, const std::vector<int>& indices) {
  constexpr double kept_share = 0.75;
  if (seed == 0) return 1;
  std::uint64_t hash = 0;
  const auto mix = [&](std::uint64_t value) {
    hash = (hash + value + 1) * 0x9E3779B97F4A7C15U;
    hash ^= hash >> 32;
  };
  mix(seed);
  mix(call.context.position);
  for (const int index : indices) mix(index);
  return static_cast<double>(hash) < kept_share * 0x1p64 ? 1 / kept_share : 0;
}

inline Results dropout_values(const Invocation& call) {
  const LocalShard shard = call.input_shard(0);
  Values kept = call.input(0);
  Values mask(kept.size());
  for (int i = 0; i < length(kept); ++i)
    kept[i] *= mask[i] = dropout_factor(call, call.op.get<int>(), shard.global_indices(i));
  return {kept, mask};
}

/// (x) -> (y, mask). Its attribute is the seed.
inline constexpr Operator dropout_op(
    Pattern::elementwise, strided_kernel,
    [](Backward& b) { b.emit({b.in(0)}, multiply_op, {b.dy(), b.out(1)}); }, dropout_values);

inline Tensor dropout(Builder& g, const std::string& name, Tensor x) {
  const Tensor y = g.apply(dropout_op, name, {x}, g.dims_of(x), pass_through, g.new_seed());
  g.add_output(name + ".mask", g.dims_of(x), DataType::mask);
  return y;
}

}  // namespace stepcast::ops
