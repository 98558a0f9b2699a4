#pragma once

// From one step to the whole run: checkpoints, failures, days, energy and money.

#include <optional>

#include "scenario/scenario.h"

namespace stepcast {

/// Failures come at random, at a constant rate, also while a job saves or restarts. Each loses the
/// work since the last checkpoint. All times are in seconds.
struct Failures {
  /// The mean time between failures of the whole cluster.
  double mtbf = 0;
  double checkpoint_time = 0;
  double restart_time = 0;

  /// The mean time that `steps` take, with a checkpoint after every `interval` but the last.
  [[nodiscard]] double run_time(double step_time, std::int64_t steps, std::int64_t interval) const;
  /// The steps between checkpoints that make a long run the shortest.
  [[nodiscard]] std::int64_t best_interval(double step_time) const;
  /// The best interval in seconds, if a checkpoint could be saved at any moment.
  [[nodiscard]] double ideal_interval() const;
};

inline constexpr double seconds_per_hour = 3600;
inline constexpr double seconds_per_day = 24 * seconds_per_hour;

struct TrainingRun {
  double days = 0;
  /// Counts the job's devices and the unused ones.
  double device_hours = 0;
  /// The share of the time that goes into steps which are kept.
  double goodput = 0;
  double checkpoint_interval_seconds = 0;
  double expected_failures = 0;
  /// Absent without the device's power, and without a price, respectively.
  std::optional<double> energy_mwh;
  std::optional<double> cost;
  /// The parts of `cost` that pay for the devices, and for their energy.
  double device_cost = 0;
  double energy_cost = 0;
  /// The devices that idle in the job's domains to keep groups whole, beyond the cluster's own.
  /// Only `cost` counts them.
  int idle_devices = 0;
};

/// A whole run on some number of devices, for any time that its step may take.
class RunLength {
 public:
  /// The settings must have `training.tokens`.
  RunLength(const Settings& settings, int devices);

  [[nodiscard]] const Failures& failures() const { return failures_; }
  [[nodiscard]] std::int64_t steps() const { return steps_; }
  /// The steps between two checkpoints.
  [[nodiscard]] std::int64_t interval(double step_seconds) const;
  [[nodiscard]] double seconds(double step_seconds) const;
  /// A lower bound on `seconds` for any step that takes at least so long.
  [[nodiscard]] double min_seconds(double step_seconds) const;

 private:
  Failures failures_;
  std::int64_t steps_;
  std::optional<double> given_interval_;
  /// The best time between checkpoints, if it needn't be whole steps.
  double ideal_interval_;
};

/// What a device costs for an hour: its rent, or its price over its lifetime. Throws an InputError
/// if the settings give both.
std::optional<double> hourly_price(const Settings& settings);

/// Gives a whole run its `training.checkpoint_time`, unless it has one.
void set_checkpoint_time(Settings& settings, const Job& job);

/// The cluster's devices that the job doesn't use. They are paid for, but they draw no power, and
/// their failures don't stop the job.
int unused_devices(const Settings& settings);

/// The value of `TrainingRun::idle_devices`.
int idle_devices(const Scenario& scenario);

/// The fabric that joins the job's devices and the unused ones, whatever the layout.
Fabric read_whole_fabric(const Settings& of_job);
/// The switches and cables of that fabric.
std::optional<Inventory> cluster_parts(const Scenario& scenario);

/// Absent unless `training.tokens` is given. Throws an InputError if the run would never end.
std::optional<TrainingRun> plan_training_run(const Scenario& scenario, double step_seconds);

}  // namespace stepcast
