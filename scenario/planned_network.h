#pragma once

#include <memory>

#include "scenario/hardware.h"

namespace stepcast {

/// An interconnect's topology, and the plans of the collectives that have run on it. Only one
/// thread may use it.
struct PlannedNetwork {
  explicit PlannedNetwork(const Interconnect& interconnect)
      : topology(interconnect.fabric), library(topology, interconnect.collectives) {}

  Topology topology;
  CollectiveLibrary library;
};

/// The layouts of a sweep or a search plan much the same collectives, so each thread keeps its last
/// few networks. A plan doesn't depend on which came before it.
std::shared_ptr<PlannedNetwork> recent_network(const Interconnect& interconnect);

}  // namespace stepcast
