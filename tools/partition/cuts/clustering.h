#pragma once

// Ways to coarsen a graph. None of them makes a cycle.

#include "tools/partition/cuts/cut_graph.h"

namespace stepcast::partition {

/// More nodes than this are first joined by `join_runs`.
inline constexpr int max_clustered_nodes = 1024;

/// Parmesan's clustering. Until `count` nodes remain, it joins the adjacent pair with the least
/// time, less `traffic_weight` times the cost between them, that no other path connects and that
/// fits in `memory`.
CutGraph cluster(const CutGraph& graph, int count, double traffic_weight, double memory);

/// Until `count` nodes remain, or no pair fits, joins the lightest two with consecutive numbers.
CutGraph join_runs(const CutGraph& graph, int count, double memory);

/// Joins the nodes between the places where a single node's outputs separate the graph.
CutGraph join_between_single_cuts(const CutGraph& graph);

struct Simplified {
  CutGraph graph;
  /// The graph still has an optimal cut into at most the given number of parts.
  bool keeps_optimum = true;
};
/// Joins each node that takes no time and has a single neighbour to that neighbour. Each such node
/// would double the number of closed sets.
Simplified join_idle_leaves(const CutGraph& graph, const CutRules& rules);

}  // namespace stepcast::partition
