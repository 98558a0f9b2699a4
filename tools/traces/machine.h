#pragma once

// What a trace is replayed on: ASTRA-sim's files, or one of our clusters.

#include "scenario/scenario.h"
#include "tools/traces/chakra/graph_blocks.h"
#include "topology/grid.h"

namespace stepcast {

struct Machine {
  Device device;
  Interconnect interconnect;
  Runtime runtime;
  MemoryOverheads memory_overheads;
  /// ASTRA-sim's network, which takes the place of the interconnect's fabric.
  std::optional<Grid> grid;
  chakra::ReplayRules rules;
  /// The network's sizes, the fastest-varying first. They multiply to the ranks.
  std::vector<int> dimensions;
};

/// ASTRA-sim's flags.
struct AstraSetup {
  std::string network;
  std::string system;
  /// May be empty.
  std::string remote_memory;
  int queues_per_dimension = 1;
  double injection_scale = 1;
};

Machine astra_machine(const AstraSetup& setup, std::vector<std::string>& warnings);
Machine cluster_machine(Settings settings, int ranks, std::vector<std::string>& warnings);

}  // namespace stepcast
