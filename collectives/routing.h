#pragma once

// A plan depends only on a group's shape, as NCCL's choice does. Routing maps the plan onto the
// cluster's own links: it follows each flow from NIC to NIC through the switches, and accounts for
// degraded links. Here a phase moves as one flow, at the speed of its busiest link; flows.h splits
// it.

#include "collectives/group_shape.h"
#include "collectives/link_traffic.h"

namespace stepcast {

struct RoutedPhase {
  const PlanPhase* planned = nullptr;
  std::vector<LinkDemand> demands;
  /// The transfer's time as a multiple of the planned one, and the latency that the scale-out
  /// switches add.
  double slowdown = 1;
  Duration switch_latency;
  /// Null unless the fabric is adaptive.
  std::shared_ptr<const Detours> detours;
};

/// Throws an InputError if a flow has no path, or there are too many to route.
RoutedPhase route_phase(const PlanPhase& phase, const PlacedGroup& group, const Topology& topology);

/// The plan's time with the cluster to itself, and each phase moving as one flow. It is never less
/// than `plan.time(bytes)`.
Duration routed_time(const Plan& plan, const PlacedGroup& group, const Topology& topology,
                     Bytes bytes);

}  // namespace stepcast
