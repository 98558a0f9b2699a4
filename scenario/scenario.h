#pragma once

#include <string>
#include <vector>

#include "scenario/allocator.h"
#include "scenario/hardware.h"
#include "scenario/trust.h"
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
  Trust trust;
  std::uint64_t seed = 0;
  Unevenness uneven;
  /// Of a device, on average. Absent if one has no rated power.
  std::optional<double> watts;

  /// With every default filled in.
  Settings settings;
  /// About things that are legal, but that the user should know.
  std::vector<std::string> warnings;
  /// Those of them that hold on any cluster.
  std::vector<std::string> model_warnings;

  [[nodiscard]] const Device& device_of(int stage) const {
    return uneven.stage_devices.empty() ? device : uneven.stage_devices[stage];
  }
};

/// Throws an InputError if the settings don't describe a job that can run.
Scenario read_scenario(Settings settings);
/// The same for settings without `parallel.plan`, whose operators this plan is to split.
Scenario read_scenario(Settings settings, const std::shared_ptr<const ShardingPlan>& plan);

/// The most that a layout may need on a device, if it is to leave `training.memory_margin` free.
inline Bytes usable_memory(const Scenario& scenario, const Device& device) {
  return device.memory.scaled(1 - scenario.memory_margin);
}
inline Bytes usable_memory(const Scenario& scenario) {
  return usable_memory(scenario, scenario.device);
}

inline Runtime read_runtime(const Settings& settings) { return settings.read<Runtime>(); }
inline MemoryOverheads read_memory_overheads(const Settings& settings) {
  return settings.read<MemoryOverheads>();
}

}  // namespace stepcast
