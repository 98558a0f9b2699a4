#pragma once

// The device and the network that some settings describe, at the rates that their software reaches.

#include "collectives/library.h"
#include "scenario/config/settings.h"
#include "sim/device.h"

namespace stepcast {

/// Without a switch, the links to plan grow with the square of a domain's size.
inline constexpr int largest_wired_domain = 256;

/// The network at the rates that collectives really reach on it, and how they are run.
struct Interconnect {
  Fabric fabric;
  CollectiveOptions collectives;
};

/// The slowest of `devices`. Leaves out the rate to the host, which few jobs need.
Device read_device(const Settings& settings, int devices = 1);

/// Reads only what joining the mesh's ranks needs. Fills in the defaults that it uses.
Interconnect read_interconnect(Settings& settings, const Mesh& mesh,
                               std::vector<std::string>& warnings);

}  // namespace stepcast
