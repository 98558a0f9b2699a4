#pragma once

#include "scenario/config/settings.h"
#include "topology/fabric.h"

namespace stepcast {

/// One entry of `cluster.degraded`. Its numbers are shares of the normal speed.
struct Fault {
  std::vector<int> devices;
  double compute = 1;
  PortHealth ports;
  /// The two ends of some cables, or empty.
  std::vector<std::string> between;
  double bandwidth = 1;
};

std::vector<Fault> read_faults(const Settings& settings, int devices);

/// Slows the fault's cables. Throws an InputError, without a location, if there are none.
void degrade_cables(const Fault& fault, SwitchGraph& graph);

/// Slows what lies beyond the devices' own ports: a shared NIC, or their cables in a custom graph.
void degrade_nics(const Fault& fault, SwitchGraph& graph);

/// The factor by which each rank's kernels take longer. Empty if no device is slow.
std::vector<double> slowness_of_ranks(const std::vector<Fault>& faults, const Fabric& fabric,
                                      int ranks);

}  // namespace stepcast
