#pragma once

// Splits a phase into the parts that can each have a rate of their own.
//
// A hop of a ring or a tree passes on what it has just received, so the hops of one ring move
// together. But k members in each domain run k such channels, through different NICs, and none
// waits for another. Nor do the messages of a direct exchange or between neighbours, or the domains
// in a phase that stays within them.

#include "collectives/group_shape.h"
#include "collectives/link_tally.h"

namespace stepcast {

/// Traffic that moves at one pace. At full speed, one of its messages would fill its sender's sound
/// port or NIC, so equal speeds are equal rates.
struct Flow {
  /// At full speed. A share is above 1 on a link that can't keep up.
  std::vector<LinkNeed> needs;
  /// How many times as long as the planned transfer it takes at full speed.
  double length = 1;
};

struct SplitPhase {
  const PlanPhase* planned = nullptr;
  /// The latency of further switches.
  Duration detour;
  /// Never empty. Without the flow model there is one, whose full speed fills its busiest link.
  std::vector<Flow> flows;
};

/// Throws an InputError if a flow has no path, or there are too many to follow.
SplitPhase split_phase(const PlanPhase& phase, const PlacedGroup& group, const Topology& topology);

/// Whether all members have like flows, given that they have like places in the fabric.
bool splits_symmetrically(const PlanPhase& phase, const GroupShape& group,
                          const Topology& topology);

}  // namespace stepcast
