#pragma once

#include <map>

#include "scenario/simulate.h"
#include "tools/calibrate/measured/runs.h"

namespace stepcast {

/// A measured run beside its prediction.
struct Comparison {
  const MeasuredRun* run = nullptr;
  /// Why it couldn't be simulated. Empty if it was.
  std::string refusal;
  double step_seconds = 0;
  Range step_range;
  /// The first that was measured of reserved, allocated and all memory in use.
  double memory_gib = 0;
  bool fits = false;
  double allocated_gib = 0;

  [[nodiscard]] std::optional<double> measured_memory_gib() const {
    if (run->reserved_gib) return run->reserved_gib;
    return run->allocated_gib ? run->allocated_gib : run->total_gib;
  }
  [[nodiscard]] std::string_view memory_kind() const {
    if (run->reserved_gib) return "reserved";
    return run->total_gib && !run->allocated_gib ? "in_use" : "allocated";
  }
  /// Signed relative errors.
  [[nodiscard]] std::optional<double> time_error() const;
  [[nodiscard]] std::optional<double> memory_error() const;
  [[nodiscard]] std::optional<double> allocated_error() const;
};

/// Means of absolute errors, and shares of runs. Each is absent if no run has its figure.
struct Score {
  int runs = 0;
  std::optional<double> time_error;
  /// Signed: below 0, predictions are too fast.
  std::optional<double> time_bias;
  std::optional<double> within_range;
  std::optional<double> memory_error;
  std::optional<double> right_verdicts;
  /// The error of allocated memory, even where `memory_error` is that of reserved memory.
  std::optional<double> allocated_error;
};

struct Validation {
  std::vector<Comparison> comparisons;
  std::map<std::string, Score> suites;
  /// Each suite counts the same, however many runs it has.
  Score overall;
  /// For each sweep of eight or more timed runs, how much slower the predicted best layout really
  /// ran than the best one.
  std::map<std::string, double> regrets;
  int refused = 0;
  /// Of the runs that name a group. Each group counts the same in the mean.
  std::map<std::string, Score> groups;
  Score over_groups;
  /// For each pair of runs that did the same work on two clusters, the relative error of the
  /// predicted ratio of their times.
  std::vector<double> ratio_errors;
};

/// The stage that the run's memory figures are of. Throws an InputError if there is no such stage.
std::optional<int> measured_stage(const MeasuredRun& run, int stages);

Comparison compare_run(const MeasuredRun& run, const Settings& settings);
/// For each pair of runs that did the same work on two clusters, their errors of time, ascending.
std::vector<std::pair<double, double>> errors_on_same_work(
    const std::vector<Comparison>& comparisons);
Validation score(std::vector<Comparison> comparisons);
Validation validate(const std::vector<MeasuredRun>& runs);

}  // namespace stepcast
