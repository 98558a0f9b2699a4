#pragma once

// The fastest layouts that fit, by branch and bound: layouts are simulated in the order of their
// lower bounds, until the next bound is above the times that have been found. Those on all the
// cluster's devices come first. One that leaves some unused counts only if it beats them all.

#include "scenario/simulate.h"
#include "tools/search/space.h"

namespace stepcast {

struct SearchOptions {
  int top = 5;
  /// Simulates every tuning of every legal layout.
  bool exhaustive = false;
  /// Threads. 0: one for each core. The result is the same for any number.
  int jobs = 0;
  /// Told how much is done, and of how much: of families that are bounded, which is most of the
  /// work, or in an exhaustive search of layouts that are simulated.
  std::function<void(int, int)> progress;
  /// Otherwise, layouts that need `idle_devices` beyond the cluster's own count as illegal.
  bool allows_idle_devices = true;
};

/// A layout at its fastest tuning.
struct Found {
  Changes changes;
  Scenario scenario;
  Prediction prediction;
  /// What it is ranked by: see `Objective`.
  double score = 0;
  bool ties_with_best = false;
  /// From `search_and_place`: its step with each rank on the device of its own number.
  std::optional<double> unplaced_seconds;
};

/// Layouts that are illegal for one kind of reason.
struct Illegal {
  /// The first one's error.
  std::string example;
  int count = 0;
};

struct SearchResult {
  /// Fastest first.
  std::vector<Found> best;
  /// All that the cluster has.
  int devices = 0;
  std::vector<std::string> fixed_keys;
  /// With `best`, the next four add up to `layouts`.
  int layouts = 0;
  std::vector<Illegal> illegal;
  int out_of_memory = 0;
  int slower_by_bound = 0;
  int slower_in_simulation = 0;
  int simulations = 0;
};

/// `given` is one of the study's configs. Throws an InputError if no layout is legal.
SearchResult search(const Study& study, const Settings& given, const SearchOptions& options);

/// For a search in which nothing fits: the fewest of 2, 4, 8 ... times its devices on which
/// something does, or else a number between. Absent if the layouts run out first, as when the batch
/// is used up.
std::optional<int> devices_that_fit(const Study& study, Settings given, int devices, int jobs);

}  // namespace stepcast
