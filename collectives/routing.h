#pragma once

// A plan knows a group's shape alone, as NCCL does when it chooses. Routing puts the plan on the
// cluster's own links: it follows each flow from NIC to NIC through the switches, and minds the
// links that are slow. Here a phase moves as one, at the pace of its busiest link; flows.h splits
// it.

#include "collectives/group_shape.h"
#include "collectives/link_tally.h"

namespace stepcast {

struct RoutedPhase {
  const PlanPhase* planned = nullptr;
  std::vector<LinkNeed> needs;
  /// How many times as long as planned the transfer takes, and the latency of further switches.
  double stretch = 1;
  Duration detour;
  /// Null unless the fabric is adaptive.
  std::shared_ptr<const Detours> longer_routes;

  [[nodiscard]] Duration waiting_time(Bytes bytes) const {
    return planned->waiting_time(bytes) + detour;
  }
};

/// Throws an InputError if a flow has no path, or there are too many to follow.
RoutedPhase route_phase(const PlanPhase& phase, const PlacedGroup& group, const Topology& topology);

/// With the cluster to itself, and each phase moving as one. It is never less than the plan's own
/// time.
Duration routed_time(const Plan& plan, const PlacedGroup& group, const Topology& topology,
                     Bytes bytes);

}  // namespace stepcast
