#pragma once

// Algorithms turn a collective on a group into phases. docs/network.md gives their formulas.
//
// On a switched domain, every algorithm but `send` loads all members' ports alike, as libraries
// do by rotating roles between channels. Folding by symmetry relies on that.

#include <cstdint>

#include "collectives/group_shape.h"
#include "collectives/plan.h"
#include "collectives/tuning.h"
#include "core/collective_kind.h"

namespace stepcast {

enum class Algorithm : std::uint8_t { ring, tree, halving_doubling, direct, hierarchical, nvls };

template <>
inline constexpr auto enum_names<Algorithm> =
    std::array{"ring", "tree", "halving-doubling", "direct", "hierarchical", "nvls"};

/// The algorithms that exist for a kind of collective.
std::vector<Algorithm> algorithms_for(CollectiveKind kind);

/// Throws an InputError unless the algorithm is one of those.
void require_algorithm(Algorithm algorithm, CollectiveKind kind);

/// A group of one rank gets no phase. Of the protocol, only the hops count here.
Plan plan_collective(Algorithm algorithm, CollectiveKind kind, const GroupShape& group,
                     const Topology& topology, const Protocol& protocol = bare_protocol,
                     double nvls_speed = 1);

}  // namespace stepcast
