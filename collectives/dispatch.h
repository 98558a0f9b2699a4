#pragma once

// The dispatch and combine of DeepEP and HybridEP. A token crosses the network once for each domain
// that it needs, to the rank in the same position, which passes it on within the domain.

#include "collectives/group_shape.h"
#include "collectives/plan.h"
#include "core/token_dispatch.h"
#include "topology/topology.h"

namespace stepcast {

/// The probability that a token needs a given one of so many equal runs of consecutive experts, if
/// it chooses its groups, and then its experts, at random.
double share_reaching(const TokenDispatch& dispatch, int parts);

/// One phase, since chunks pass through both tiers at once. Without `has_losses`, only the links
/// limit it.
Plan plan_dispatch(const TokenDispatch& dispatch, const GroupShape& group, const Topology& topology,
                   bool has_losses);

}  // namespace stepcast
