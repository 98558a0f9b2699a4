#pragma once

#include <vector>

#include "topology/topology.h"

namespace stepcast {

/// A stretch of a collective in which the whole group acts as one: it waits out a latency, and
/// then moves data until its busiest link is done.
struct PlanPhase {
  Duration latency;
  /// On the busiest link, for each byte of the collective's size.
  double seconds_per_byte = 0;
  /// For each footprint of the group: the links used, each with the share of the transfer's time
  /// that it is busy.
  std::vector<std::vector<LinkShare>> busy;

  [[nodiscard]] Duration transfer_time(Bytes bytes) const {
    return from_seconds(seconds_per_byte * static_cast<double>(bytes.count()));
  }
};

/// One algorithm on one shape of group, for any size.
struct Plan {
  std::vector<PlanPhase> phases;

  /// With the links to itself.
  [[nodiscard]] Duration time(Bytes bytes) const {
    Duration total;
    for (const PlanPhase& phase : phases) total += phase.latency + phase.transfer_time(bytes);
    return total;
  }
};

}  // namespace stepcast
