#pragma once

#include <array>
#include <compare>
#include <cstdint>

#include "core/names.h"

namespace stepcast {

/// How tokens travel to their experts' ranks, and back.
enum class Dispatcher : std::uint8_t { allgather, alltoall, deepep, hybridep };
template <>
inline constexpr auto enum_names<Dispatcher> =
    std::array{"allgather", "alltoall", "deepep", "hybridep"};

/// These send a token once to each domain and rank that needs it, not once for each expert.
constexpr bool deduplicates(Dispatcher dispatcher) {
  return dispatcher == Dispatcher::deepep || dispatcher == Dispatcher::hybridep;
}

/// What an all-to-all of tokens needs to know beyond its size, which counts a copy for each of a
/// token's experts. The default describes any other call.
struct TokenDispatch {
  Dispatcher dispatcher = Dispatcher::alltoall;
  int experts = 1;
  int top_k = 1;
  /// A token's experts lie in `top_groups` of so many equal groups.
  int groups = 1;
  int top_groups = 1;
  /// Those that the dispatcher's kernels occupy.
  int multiprocessors = 0;

  constexpr auto operator<=>(const TokenDispatch&) const = default;
};

}  // namespace stepcast
