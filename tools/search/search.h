#pragma once

// Finds the fastest layouts that fit, by branch and bound: layouts are simulated in the order of
// their lower bounds, until the next bound exceeds the times that have been found. Layouts on all
// the cluster's devices come first. One that leaves some unused counts only if it beats them all.

#include "scenario/simulate.h"
#include "tools/search/space.h"

namespace stepcast {

class PassCache;

struct SearchOptions {
  int top = 5;
  /// Simulates every tuning of every legal layout.
  bool exhaustive = false;
  /// The number of threads, or 0 for one a core. The result is the same for any number.
  int jobs = 0;
  /// Receives the number of families that have been lowered or ruled out, and that of all.
  std::function<void(int, int)> progress;
  /// If false, layouts that need `idle_devices` beyond the cluster's own count as illegal.
  bool allows_idle_devices = true;
  /// Whether the best layouts go on to `refine`.
  bool refines = true;
  /// What it shares with searches on other clusters, if there are any.
  PassCache* passes = nullptr;
};

/// A layout at its fastest tuning.
struct RankedLayout {
  Changes changes;
  Scenario scenario;
  Prediction prediction;
  /// Its value of the `Objective`.
  double score = 0;
  bool ties_with_best = false;
  /// Set by `search_and_place`: the step time with rank i on device i.
  std::optional<double> unplaced_seconds;
};

/// The layouts that are illegal for one kind of reason.
struct IllegalLayouts {
  /// The first one's error.
  std::string example;
  int count = 0;
};

struct SearchResult {
  /// Fastest first.
  std::vector<RankedLayout> best;
  /// The cluster's devices, whether or not a layout uses them.
  int devices = 0;
  std::vector<std::string> fixed_keys;
  /// The sum of the layouts in `best` and of those rejected for the four reasons below.
  int layouts = 0;
  std::vector<IllegalLayouts> illegal;
  int out_of_memory = 0;
  int slower_by_bound = 0;
  int slower_in_simulation = 0;
  int simulations = 0;
};

/// `given` is one of the study's configs. Throws an InputError if no layout is legal.
SearchResult search(const Study& study, const Settings& given, const SearchOptions& options);

/// Searches, maps the ranks of the best layouts to devices, and ranks them again by their times as
/// placed. A placement that is faster goes into the layout's `parallel.placement`.
SearchResult search_and_place(const Study& study, const SearchOptions& options);

/// Marks the layouts whose scores are within the prediction's error of the first one's.
void mark_ties(std::vector<RankedLayout>& best);

/// For a search in which nothing fits, doubles the devices until a layout does, and then tries the
/// numbers between. Absent if the legal layouts run out first, as when dp reaches the batch size.
std::optional<int> devices_that_fit(const Study& study, Settings given, int devices, int jobs);

}  // namespace stepcast
