#pragma once

// Compares clusters, each at its own best layout.

#include "scenario/analysis/training_run.h"
#include "tools/search/search.h"

namespace stepcast {

/// With a deadline, cheaper is better. Otherwise faster is.
struct Goal {
  std::optional<double> deadline_days;
  std::optional<double> budget;
};

/// One cluster at one size.
struct ClusterOption {
  std::string name;
  /// All of the cluster's devices. Its layout may use fewer.
  int devices = 0;
  std::vector<std::string> fixed_keys;
  /// Absent if nothing fits, or no layout is legal.
  std::optional<RankedLayout> best;
  /// Why no layout is legal. Empty if one is.
  std::string error;
  std::optional<int> devices_that_fit;
  TrainingRun run;
  bool meets_goal = false;
  /// Whether it meets the goal, and is within the model's error of the best.
  bool ties_with_best = false;
};

struct ClusterComparison {
  Goal goal;
  /// Best first: those that meet the goal, then those that miss it, then those that don't fit,
  /// then those without a legal layout.
  std::vector<ClusterOption> options;
};

/// Of the search's options, `top` is not used, and `progress` counts clusters and sizes.
/// Throws an InputError if none of them has a legal layout.
ClusterComparison compare(const Study& study, const SearchOptions& options);

}  // namespace stepcast
