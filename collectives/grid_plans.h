#pragma once

// Collectives on a grid run one dimension after another, each with an algorithm of its own. An
// all-reduce on 4 x 8 is a reduce-scatter among 4, an all-reduce of a quarter among 8, and an
// all-gather among 4. docs/traces.md gives the formulas.

#include <map>

#include "collectives/algorithms.h"

namespace stepcast {

struct GridAlgorithms {
  /// The last one also serves any further dimensions.
  std::vector<Algorithm> by_dimension{Algorithm::ring};
  /// The first one runs over the whole group instead.
  bool flat = false;
};

struct GridOptions {
  std::map<CollectiveKind, GridAlgorithms> algorithms;
  /// Otherwise an all-reduce moves its whole buffer in every dimension.
  bool scatters_first = true;
  /// Half of the data goes around a ring backwards.
  bool rings_run_both_ways = false;
  /// At the start in each dimension, and after every step.
  Duration step_delay;
  /// For each byte that a rank adds to another.
  double reduction_seconds_per_byte = 0;
};

/// Where the algorithm isn't, a ring is taken.
bool exists_on_grid(Algorithm algorithm, CollectiveKind kind);

/// A group that isn't a sub-grid runs flat, by the algorithm of its first dimension. Throws an
/// InputError if there are too many routes to follow.
Plan plan_on_grid(CollectiveKind kind, const GroupShape& group, const Topology& topology,
                  const GridOptions& options);

}  // namespace stepcast
