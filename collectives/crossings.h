#pragma once

#include <optional>

#include "collectives/group_shape.h"
#include "collectives/link_tally.h"

namespace stepcast {

/// Follows what a phase sends between domains through the switches, from NIC to NIC. With a
/// `channel`, only what that member of each domain sends. Returns the latency that the switches
/// add. Throws an InputError if there is no path.
Duration tally_crossings(const PlanPhase& phase, const PlacedGroup& group, const Topology& topology,
                         LinkTally& tally, std::optional<int> channel = {});

/// Throws an InputError if all pairs of so many ends are too many to follow.
void check_pairs(std::int64_t ends);

}  // namespace stepcast
