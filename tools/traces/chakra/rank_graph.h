#pragma once

// A rank's trace, split into what it does and with whom. Ranks that differ only in the second can
// be simulated as one.

#include "tools/traces/chakra/trace.h"

namespace stepcast::chakra {

/// Whom a rank talks to: a group, or a peer under one tag and with one size.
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
  /// By node: the places of its parents, and of its endpoint or else -1.
  std::vector<std::vector<int>> parents;
  std::vector<int> slots;
  std::vector<Endpoint> endpoints;
  /// By endpoint: the places of its calls, in the order in which they pair up with the other ends'.
  std::vector<std::vector<int>> calls;
};

struct World {
  int ranks = 1;
  /// The network's sizes, the fastest-varying first, for `involved_dim`.
  std::vector<int> dimensions;
  Groups groups;
  /// Traces that Stepcast wrote are read with their extras, as programs with ordered streams.
  bool uses_extras = false;
  /// One recorded rank is all there is, and `groups` has its definitions already. In a world of one
  /// rank, its communication keeps its durations.
  bool is_lone_recording = false;
  /// It is one of our clusters, and not ASTRA-sim's network.
  bool is_cluster = false;
};

/// Adds the groups that the trace defines or implies to the world. Throws an InputError without a
/// place if a node is incomplete, or names a node, a rank or a group that isn't there.
RankGraph link_nodes(const Trace& trace, Rank rank, World& world);

/// Whom the graph's calls reach if `rank` runs it. `calls` are by endpoint.
std::vector<Endpoint> endpoints_at(const RankGraph& graph,
                                   const std::vector<std::vector<int>>& calls, Rank rank,
                                   World& world);

/// Fills in `calls`, the lowest id first as far as they don't depend on each other. Throws an
/// InputError that names the nodes of a cycle.
void order_calls(RankGraph& graph);

/// For messages: "8 x 2", and on a cluster what they stand for.
std::string describe_dimensions(const World& world);

}  // namespace stepcast::chakra
