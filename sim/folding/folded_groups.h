#pragma once

#include <vector>

#include "sim/folding/folding.h"
#include "sim/leg.h"

namespace stepcast {

/// A class of groups, which the engine runs as one.
struct FoldedGroup {
  int communicator = 0;
  /// The classes of its members, each once.
  std::vector<int> classes;
  /// By the call's place in the communicator's Demand.
  std::vector<std::vector<Leg>> legs;
  /// Its members are of one class, and nothing runs on its links unless that class takes part. So
  /// its calls take the same time whenever that class has nothing else under way.
  bool is_private = false;
};

struct FoldedGroups {
  static constexpr int no_group = -1;

  std::vector<FoldedGroup> groups;
  /// By rank class and slot.
  std::vector<std::vector<int>> group_of_slot;
};

FoldedGroups fold_groups(const Program& program, const std::vector<Demand>& demands,
                         const Folding& folding, CollectiveLibrary& library);

}  // namespace stepcast
