#pragma once

// Compares clusters, each at its own best layout for each job.

#include "scenario/analysis/training_run.h"
#include "tools/compare/cases.h"
#include "tools/compare/saved_searches.h"

namespace stepcast {

struct PlannedJob {
  const JobCase* job = nullptr;
  RankedLayout layout;
  TrainingRun run;
};

/// One cluster at one size.
struct ClusterOption {
  const ClusterCase* entry = nullptr;
  /// All of the cluster's devices. Its layouts may use fewer.
  int devices = 0;
  std::vector<std::string> fixed_keys;
  /// In the config's order. Empty unless every job has a layout.
  std::vector<PlannedJob> jobs;
  /// Why a job has no legal layout. Empty if all have one.
  std::string error;
  /// The job for which nothing fits, if it has a name.
  std::string unfit_job;
  std::optional<int> devices_that_fit;
  Totals totals;
  bool meets_goal = false;
  /// Whether it meets the goal, and is within the model's error of the best.
  bool ties_with_best = false;

  [[nodiscard]] const std::string& name() const { return entry->contender->name; }
  /// "512 x H100".
  [[nodiscard]] std::string label() const;
  /// The job that takes longest stands for all wherever there is room for only one.
  [[nodiscard]] const PlannedJob& longest_job() const;
};

/// Best first: the options that meet the goal, then those that miss it, then those that don't fit,
/// then those without a legal layout. Of the search's options, only `exhaustive` and `jobs` count.
/// A purchase shrinks to the nodes that its jobs use. Throws an InputError if none of them has a
/// legal layout.
std::vector<ClusterOption> compare(const Study& study, std::vector<ClusterCase>& cases,
                                   const SearchOptions& options, SavedSearches& searches);

}  // namespace stepcast
