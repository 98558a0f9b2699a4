#pragma once

#include <compare>
#include <vector>

#include "workload/program/program.h"

namespace stepcast {

/// A kind and size of call on a communicator. All calls that agree in these cost the same.
struct CallType {
  CollectiveKind kind = CollectiveKind::all_reduce;
  Bytes bytes;
  TokenDispatch dispatch;

  constexpr auto operator<=>(const CallType&) const = default;
};

struct CommunicatorUse {
  /// Sorted. Empty for a communicator that no task uses.
  std::vector<CallType> calls;
  bool has_eager_sends = false;
};

/// The calls that the program makes on each of its communicators. Throws a SimulationError if a
/// task names a communicator that its stage lacks, or the wrong end of a send.
std::vector<CommunicatorUse> find_communicator_uses(const Program& program);

}  // namespace stepcast
