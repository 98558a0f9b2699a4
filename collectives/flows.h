#pragma once

// Splits a phase into the parts that can each have a rate of their own.
//
// A hop of a ring or a tree passes on what it has just received, so the hops of one ring form one
// flow. But with k members in each domain there are k such channels, through different NICs, and
// none waits for another. The messages of a direct exchange or between neighbours are independent
// too, as are the domains in a phase that stays within them.

#include "collectives/group_shape.h"
#include "collectives/link_traffic.h"

namespace stepcast {

/// Traffic that moves at one speed. At full speed, one of its messages would fill its sender's port
/// or NIC if that is healthy, so equal speeds are equal rates.
struct Flow {
  /// Its demands at full speed. A share is above 1 on a link that can't keep up.
  std::vector<LinkDemand> demands;
  /// Its time at full speed, as a multiple of the planned transfer time.
  double length = 1;
};

struct SplitPhase {
  const PlanPhase* planned = nullptr;
  /// The latency that the scale-out switches add to the plan's.
  Duration switch_latency;
  /// Never empty. Without the flow model there is one, whose full speed fills its busiest link.
  std::vector<Flow> flows;
};

/// Throws an InputError if a flow has no path, or there are too many to route.
SplitPhase split_phase(const PlanPhase& phase, const PlacedGroup& group, const Topology& topology);

/// Whether the two phases of one group split into the same flows, as a ring's all-gather and
/// reduce-scatter do, or its protocols. They may still differ in latency and speed.
bool have_same_traffic(const PlanPhase& a, const PlanPhase& b);

/// Whether all members have equivalent flows, given that their places in the fabric are symmetric.
bool splits_symmetrically(const PlanPhase& phase, const GroupShape& group,
                          const Topology& topology);

}  // namespace stepcast
