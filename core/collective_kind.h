#pragma once

#include <cstdint>

#include "core/names.h"

namespace stepcast {

/// Sizes follow nccl-tests: the tensor of an all-reduce or broadcast, the gathered output of an
/// all-gather, the unscattered input of a reduce-scatter, one rank's whole buffer in an
/// all-to-all, and the message of a send.
enum class CollectiveKind : std::uint8_t {
  all_reduce,
  all_gather,
  reduce_scatter,
  all_to_all,
  broadcast,
  send,       ///< From the group's first rank to its last.
  send_recv,  ///< Every rank sends to the next, and the last to the first.
};

template <>
inline constexpr auto enum_names<CollectiveKind> = std::array{
    "all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast", "send", "send_recv"};

/// nccl-tests' bus bandwidth divided by its algorithm bandwidth.
constexpr double bus_factor(CollectiveKind kind, int ranks) {
  using enum CollectiveKind;
  if (kind == broadcast || kind == send || kind == send_recv) return 1;
  return (kind == all_reduce ? 2 : 1) * (ranks - 1.0) / ranks;
}

}  // namespace stepcast
