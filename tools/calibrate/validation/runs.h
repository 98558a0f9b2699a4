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
  /// Of the kind that was measured: reserved if that was, and otherwise allocated.
  double memory_gib = 0;
  bool fits = false;
  double allocated_gib = 0;

  [[nodiscard]] std::optional<double> measured_memory_gib() const {
    return run->reserved_gib ? run->reserved_gib : run->allocated_gib;
  }
  /// Signed shares of what was measured.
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
  /// Of allocated memory, also where `memory_error` is of reserved.
  std::optional<double> allocated_error;
};

struct Validation {
  std::vector<Comparison> comparisons;
  std::map<std::string, Score> suites;
  /// Each suite counts the same, however many runs it has.
  Score overall;
  /// By sweep of eight or more timed runs: how much slower than the best one the layout that is
  /// predicted best really ran.
  std::map<std::string, double> regrets;
  int refused = 0;
};

/// The stage that the run's memory figures are of. Throws an InputError if there is no such stage.
std::optional<int> measured_stage(const MeasuredRun& run, int stages);

Comparison compare_run(const MeasuredRun& run, const Settings& settings);
Validation score(std::vector<Comparison> comparisons);
Validation validate(const std::vector<MeasuredRun>& runs);

}  // namespace stepcast
