#pragma once

// A plan knows a group's shape alone, as NCCL does when it chooses. Routing puts the plan on the
// cluster's own links: it follows each flow from NIC to NIC through the switches, and minds the
// links that are slow. The flows of a phase move together, so the busiest link sets their pace.

#include "collectives/group_shape.h"
#include "collectives/plan.h"

namespace stepcast {

struct RoutedPhase {
  struct Use {
    /// Its number in the cluster.
    int link = 0;
    /// Of the transfer's time.
    double share = 0;
    /// A multiple of the collective's size.
    double carried = 0;
  };

  const PlanPhase* planned = nullptr;
  std::vector<Use> uses;
  /// How many times as long as planned the transfer takes, and the latency of further switches.
  double stretch = 1;
  Duration detour;

  [[nodiscard]] Duration waiting_time(Bytes bytes) const {
    return planned->waiting_time(bytes) + detour;
  }
  [[nodiscard]] Duration transfer_time(Bytes bytes) const {
    return from_seconds(planned->transfer_seconds(bytes) * stretch);
  }
};

/// Throws an InputError if a flow has no path, or there are too many to follow.
RoutedPhase route_phase(const PlanPhase& phase, const PlacedGroup& group, const Topology& topology);

/// With the cluster to itself. It is never less than the plan's own time.
Duration routed_time(const Plan& plan, const PlacedGroup& group, const Topology& topology,
                     Bytes bytes);

}  // namespace stepcast
