#pragma once

// The device and the network that some settings describe, at the rates that their software reaches.

#include "collectives/library.h"
#include "scenario/cluster/read_fabric.h"
#include "sim/device.h"
#include "sim/runtime.h"

namespace stepcast {

/// The network at the rates that collectives really reach on it, and how they are run.
struct Interconnect {
  Fabric fabric;
  CollectiveOptions collectives;
  /// The faults of links are already applied to the fabric.
  std::vector<Fault> faults;
};

/// Whether `software.attention: flash` means FlashAttention-2 on this device.
bool runs_flash2(const Settings& settings);

/// The device runs at the expected speed of the slowest among `devices`.
Device read_device(const Settings& settings, int devices = 1);

/// A graph of the whole step, or a compiled one, leaves the host nothing to launch.
Runtime read_runtime(const Settings& settings);

/// Reads only the keys that are needed to join the mesh's ranks, and fills in their defaults.
Interconnect read_interconnect(Settings& settings, const Mesh& mesh,
                               std::vector<std::string>& warnings);

}  // namespace stepcast
