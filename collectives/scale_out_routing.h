#pragma once

#include <optional>

#include "collectives/group_shape.h"
#include "collectives/link_traffic.h"

namespace stepcast {

/// Routes what a phase sends between domains through the switches, from NIC to NIC. With a
/// `channel`, it routes only what that member of each domain sends. Returns the latency that the
/// switches add. Throws an InputError if there is no path.
Duration route_scale_out(const PlanPhase& phase, const PlacedGroup& group, const Topology& topology,
                         LinkTraffic& traffic, std::optional<int> channel = {});

/// Throws an InputError if this many endpoints have too many pairs to route.
void check_pairs(std::int64_t ends);

}  // namespace stepcast
