#pragma once

#include <algorithm>
#include <vector>

#include "sim/folding/folding.h"
#include "sim/timed_collective.h"

namespace stepcast {

/// Whether its members' NICs in a domain together carry under half of what one scale-up port does.
bool is_paced_by_nics(const GroupShape& shape, const Fabric& fabric);

/// A class of groups, which the engine runs as one.
struct FoldedGroup {
  /// The classes of its members, each once.
  SmallVector<int, 4> classes;
  int communicator = 0;
  bool spans_stages = false;
  bool is_paced_by_nics = false;
  /// Its members are on one stage, and nothing runs on its links unless one of them takes part. So
  /// its calls take the same time whenever they have no other transfer in progress.
  bool is_private = false;
  const CommunicatorUse* use = nullptr;
  /// One for each of `use->calls`.
  SmallVector<TimedCollective, 1> collectives;
  /// For a private group of one class: the groups that load its links, ascending.
  std::vector<int> contenders;

  [[nodiscard]] const TimedCollective& collective_of(const Communication& call) const {
    const std::vector<CallType>& calls = use->calls;
    if (length(calls) == 1) return collectives.front();
    return collectives[std::ranges::lower_bound(calls,
                                                CallType{call.kind, call.bytes, call.dispatch}) -
                       calls.begin()];
  }
};

struct FoldedGroups {
  static constexpr int no_group = -1;

  std::vector<FoldedGroup> groups;
  /// Indexed by rank class, and then by communicator slot.
  std::vector<std::vector<int>> group_of_slot;
};

/// The result points into `uses`.
FoldedGroups fold_groups(const Program& program, const std::vector<CommunicatorUse>& uses,
                         const Folding& folding, CollectiveLibrary& library);

}  // namespace stepcast
