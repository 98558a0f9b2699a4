#pragma once

#include "collectives/group_shape.h"
#include "collectives/plan.h"

namespace stepcast {

/// The time of a collective that has the cluster to itself, under the topology's network model.
Duration isolated_time(const Plan& plan, const PlacedGroup& group, const Topology& topology,
                       Bytes bytes);

}  // namespace stepcast
