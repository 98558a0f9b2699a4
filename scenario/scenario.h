#pragma once

#include <string>
#include <vector>

#include "scenario/config/settings.h"
#include "sim/engine.h"
#include "workload/job.h"

namespace stepcast {

/// The network at the rates that collectives really reach on it, and how they are run.
struct Interconnect {
  Fabric fabric;
  CollectiveOptions collectives;
};

/// What the software takes beyond the live tensors.
struct MemoryOverheads {
  double allocator_slack = 0;
  Bytes runtime;
};

/// A checked config, ready to simulate.
struct Scenario {
  Job job;
  Device device;
  Interconnect interconnect;
  Runtime runtime;
  MemoryOverheads memory_overheads;
  std::uint64_t seed = 0;

  /// With every default filled in.
  Settings settings;
  /// About things that are legal, but that the user should know.
  std::vector<std::string> warnings;
};

/// Throws an InputError if the settings don't describe a job that can run.
Scenario read_scenario(Settings settings);

/// Reads only what joining the cluster's first `devices` needs. Fills in the defaults that it uses.
Interconnect read_interconnect(Settings& settings, int devices, std::vector<std::string>& warnings);

}  // namespace stepcast
