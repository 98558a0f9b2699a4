#pragma once

// Collectives on a grid run one dimension after another, each with an algorithm of its own. An
// all-reduce on 4 x 8 is a reduce-scatter among 4, an all-reduce of a quarter among 8, and an
// all-gather among 4. docs/reference/stg-astra-sim.md gives the formulas.

#include <map>

#include "collectives/algorithms.h"

namespace stepcast {

struct GridAlgorithms {
  /// The last entry also applies to any further dimensions.
  std::vector<Algorithm> by_dimension{Algorithm::ring};
  /// Runs the first algorithm over the whole group, instead of by dimension.
  bool flat = false;

  bool operator==(const GridAlgorithms&) const = default;
};

struct GridOptions {
  std::map<CollectiveKind, GridAlgorithms> algorithms;
  /// Whether an all-reduce begins with reduce-scatters. If not, it moves its whole buffer in every
  /// dimension.
  bool scatters_first = true;
  /// Half of the data goes around a ring backwards.
  bool rings_run_both_ways = false;
  /// A delay at the start of each dimension, and after every step.
  Duration step_delay;
  /// The time for each byte that a rank reduces.
  double reduction_seconds_per_byte = 0;
  /// A collective is cut into chunks, of which each dimension works on a few at a time.
  int chunks = 1;
  int active_chunks = 1;

  bool operator==(const GridOptions&) const = default;
};

/// Whether a grid has the algorithm for this kind. If not, it uses a ring.
bool exists_on_grid(Algorithm algorithm, CollectiveKind kind);

/// A group that isn't a sub-grid runs flat, by the algorithm of its first dimension. Throws an
/// InputError if there are too many routes to compute. With several chunks, the plan holds only for
/// this size.
Plan plan_on_grid(CollectiveKind kind, const GroupShape& group, const Topology& topology,
                  const GridOptions& options, Bytes bytes);

}  // namespace stepcast
