#pragma once

#include <string>
#include <vector>

#include "scenario/allocator.h"
#include "scenario/error_estimate.h"
#include "scenario/hardware.h"
#include "sim/engine.h"

namespace stepcast {

/// A checked config, ready to simulate.
struct Scenario {
  Job job;
  Device device;
  Interconnect interconnect;
  Runtime runtime;
  MemoryOverheads memory_overheads;
  /// The share of a device's memory that a chosen layout leaves free.
  double memory_margin = 0;
  ErrorEstimate error_estimate;
  std::uint64_t seed = 0;
  DeviceVariation uneven;
  /// The mean rated power of a device. Absent if any device has none.
  std::optional<double> watts;

  /// The config, with every default filled in.
  Settings settings;
  /// Things that are allowed, but that the user should know.
  std::vector<std::string> warnings;
  /// The warnings that hold on any cluster.
  std::vector<std::string> model_warnings;

  [[nodiscard]] const Device& device_of(int stage) const {
    return uneven.stage_devices.empty() ? device : uneven.stage_devices[stage];
  }
};

/// Throws an InputError if the settings don't describe a job that can run.
Scenario read_scenario(Settings settings);
/// Reads settings without `parallel.plan`, and shards their operators by `plan` if it isn't null.
Scenario read_scenario(Settings settings, const std::shared_ptr<const ShardingPlan>& plan);
/// Only what a simulation reads: no error estimate, no power, and not all warnings. The settings
/// must have no sheets, no plan, and one kind of device.
Scenario read_bare_scenario(Settings settings);

/// The most that a layout may need on a device, if it is to leave `training.memory_margin` free.
inline Bytes usable_memory(const Scenario& scenario, const Device& device) {
  return device.memory.scaled(1 - scenario.memory_margin);
}
inline Bytes usable_memory(const Scenario& scenario) {
  return usable_memory(scenario, scenario.device);
}

}  // namespace stepcast
