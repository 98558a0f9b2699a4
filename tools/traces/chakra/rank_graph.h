#pragma once

// A rank's trace, split into what it does and with whom. Ranks that differ only in the second can
// be simulated as one.

#include "tools/traces/chakra/trace.h"

namespace stepcast::chakra {

/// The other side of a rank's communication: a group, or a peer with one tag and one size.
struct Endpoint {
  NodeKind kind = NodeKind::collective;
  /// The group's id, or the peer.
  std::int64_t other = 0;
  std::int64_t tag = 0;
  std::int64_t size = 0;

  auto operator<=>(const Endpoint&) const = default;
};

/// The nodes of a trace in the order of their ids.
struct RankGraph {
  std::vector<const Node*> nodes;
  /// For each node, the indices of its parents, and the index of its endpoint or -1.
  std::vector<std::vector<int>> parents;
  std::vector<int> slots;
  std::vector<Endpoint> endpoints;
  /// For each endpoint, the indices of its nodes, in the order in which they match those of the
  /// other side.
  std::vector<std::vector<int>> calls;
};

struct World {
  int ranks = 1;
  /// The network's sizes, the fastest-varying first, for `involved_dim`.
  std::vector<int> dimensions;
  Groups groups;
  /// Whether Stepcast wrote the traces, whose attributes then make them programs with ordered
  /// streams.
  bool uses_attributes = false;
  /// Whether only one rank was recorded, whose groups are then in `groups` already. In a world of
  /// one rank, communication keeps its recorded durations.
  bool is_single_rank = false;
  /// Whether the network is a Stepcast cluster and not ASTRA-sim's.
  bool is_cluster = false;
};

/// Adds the groups that the trace defines or implies to the world. Throws an InputError without a
/// place if a node is incomplete, or names a node, a rank or a group that isn't there.
RankGraph link_nodes(const Trace& trace, Rank rank, World& world);

/// The graph's endpoints when `rank` runs it. `calls` lists the nodes of each endpoint.
std::vector<Endpoint> endpoints_at(const RankGraph& graph,
                                   const std::vector<std::vector<int>>& calls, Rank rank,
                                   World& world);

/// Fills in `calls`, the lowest id first as far as they don't depend on each other. Throws an
/// InputError that names the nodes of a cycle.
void order_calls(RankGraph& graph);

/// For messages: "8 x 2", and on a cluster what they stand for.
std::string describe_dimensions(const World& world);

}  // namespace stepcast::chakra
