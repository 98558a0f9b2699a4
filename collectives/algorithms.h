#pragma once

// Algorithms turn a collective on a group into phases. docs/how-it-works/network.md gives their
// formulas.
//
// In a switched domain, every algorithm but `send` loads all members' ports equally, as libraries
// do by rotating roles between channels. Folding by symmetry relies on that.

#include <optional>
#include <string_view>

#include "collectives/group_shape.h"
#include "collectives/plan.h"
#include "core/collective_kind.h"

namespace stepcast {

enum class Algorithm : std::uint8_t { ring, tree, halving_doubling, direct, hierarchical, nvls };

template <>
inline constexpr auto enum_names<Algorithm> =
    std::array{"ring", "tree", "halving-doubling", "direct", "hierarchical", "nvls"};

/// How a library moves each hop's data, as NCCL's LL or Simple. Its times add to the fabric's own.
struct Protocol {
  std::string_view name;
  /// The share of the links' rates at which data moves.
  double speed = 1;
  Duration start;
  Duration scale_up_hop;
  Duration scale_out_hop;
  /// A cap on the bus bandwidth, however fast the links are.
  std::optional<Bandwidth> max_bus_bandwidth;
};

/// Adds no cost to that of the links.
inline constexpr Protocol ideal_protocol{"none"};

/// The algorithms that exist for a kind of collective.
std::vector<Algorithm> algorithms_for(CollectiveKind kind);

/// Throws an InputError unless the algorithm is one of those.
void require_algorithm(Algorithm algorithm, CollectiveKind kind);

/// A group of one rank gets no phase. Only the protocol's per-hop costs are applied here.
Plan plan_collective(Algorithm algorithm, CollectiveKind kind, const GroupShape& group,
                     const Topology& topology, const Protocol& protocol = ideal_protocol,
                     double nvls_speed = 1);

}  // namespace stepcast
