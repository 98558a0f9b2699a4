#pragma once

// The device and the network that some settings describe, at the rates that their software reaches.

#include "collectives/library.h"
#include "scenario/cluster/read_fabric.h"
#include "sim/device.h"

namespace stepcast {

/// The network at the rates that collectives really reach on it, and how they are run.
struct Interconnect {
  Fabric fabric;
  CollectiveOptions collectives;
  /// Those of links are in the fabric already.
  std::vector<Fault> faults;
};

/// At the speed of the slowest among this many.
Device read_device(const Settings& settings, int devices = 1);

/// Reads only what joining the mesh's ranks needs. Fills in the defaults that it uses.
Interconnect read_interconnect(Settings& settings, const Mesh& mesh,
                               std::vector<std::string>& warnings);

}  // namespace stepcast
