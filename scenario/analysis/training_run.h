#pragma once

// From one step to the whole run: checkpoints, failures, days, energy and money.

#include <optional>

#include "scenario/scenario.h"

namespace stepcast {

/// Failures come at random, at a constant rate, also while a job saves or restarts. Each loses the
/// work since the last checkpoint. All times are in seconds.
struct Failures {
  /// Of the whole cluster.
  double mtbf = 0;
  double checkpoint_time = 0;
  double restart_time = 0;

  /// The mean time that `steps` take, with a checkpoint after every `interval` but the last.
  [[nodiscard]] double run_time(double step_time, std::int64_t steps, std::int64_t interval) const;
  /// The steps between checkpoints that make a long run the shortest.
  [[nodiscard]] std::int64_t best_interval(double step_time) const;
};

inline constexpr double seconds_per_hour = 3600;
inline constexpr double seconds_per_day = 24 * seconds_per_hour;

struct TrainingRun {
  double days = 0;
  double device_hours = 0;
  /// The share of the time that goes into steps which are kept.
  double goodput = 0;
  double checkpoint_interval_seconds = 0;
  double expected_failures = 0;
  /// These need the device's power, and a price.
  std::optional<double> energy_mwh;
  std::optional<double> cost;
  /// Left unused in the job's domains to keep groups whole. They are in none of these figures.
  int idle_devices = 0;
};

/// Absent unless `training.tokens` is given. Throws an InputError if the run would never end.
std::optional<TrainingRun> plan_training_run(const Scenario& scenario, double step_seconds);

}  // namespace stepcast
