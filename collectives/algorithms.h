#pragma once

// Algorithms turn a collective on a group into phases. docs/network.md gives their formulas.
//
// On a switched domain, every algorithm but `send` loads all members' ports alike, as libraries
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

/// How a library moves each hop's data. Its times come on top of the fabric's own.
struct Protocol {
  std::string_view name;
  /// The share of the links' rates at which data moves.
  double speed = 1;
  Duration start;
  Duration scale_up_hop;
  Duration scale_out_hop;
  /// The most bus bandwidth that it reaches, however fast the links are.
  std::optional<Bandwidth> top_rate;
};

/// Nothing but the wires.
inline constexpr Protocol bare_protocol{"none"};

/// The algorithms that exist for a kind of collective.
std::vector<Algorithm> algorithms_for(CollectiveKind kind);

/// Throws an InputError unless the algorithm is one of those.
void require_algorithm(Algorithm algorithm, CollectiveKind kind);

/// A group of one rank gets no phase. Of the protocol, only the hops count here.
Plan plan_collective(Algorithm algorithm, CollectiveKind kind, const GroupShape& group,
                     const Topology& topology, const Protocol& protocol = bare_protocol,
                     double nvls_speed = 1);

}  // namespace stepcast
