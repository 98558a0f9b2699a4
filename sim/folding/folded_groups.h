#pragma once

#include <algorithm>
#include <vector>

#include "sim/folding/folding.h"
#include "sim/itinerary.h"

namespace stepcast {

/// A class of groups, which the engine runs as one.
struct FoldedGroup {
  int communicator = 0;
  /// The classes of its members, each once.
  std::vector<int> classes;
  bool spans_stages = false;
  const Demand* demand = nullptr;
  /// By the call's place in that.
  std::vector<Itinerary> itineraries;
  /// Its members are of one class, and nothing runs on its links unless that class takes part. So
  /// its calls take the same time whenever that class has nothing else under way.
  bool is_private = false;
  /// If so: the groups that load its links, ascending.
  std::vector<int> rivals;

  [[nodiscard]] const Itinerary& itinerary_of(const Communication& call) const {
    const std::vector<CallType>& calls = demand->calls;
    if (length(calls) == 1) return itineraries.front();
    return itineraries[std::ranges::lower_bound(calls, CallType{call.kind, call.bytes}) -
                       calls.begin()];
  }
};

struct FoldedGroups {
  static constexpr int no_group = -1;

  std::vector<FoldedGroup> groups;
  /// By rank class and slot.
  std::vector<std::vector<int>> group_of_slot;
};

/// They point into `demands`.
FoldedGroups fold_groups(const Program& program, const std::vector<Demand>& demands,
                         const Folding& folding, CollectiveLibrary& library);

}  // namespace stepcast
