#pragma once

#include <cmath>
#include <vector>

#include <algorithm>
#include "topology/topology.h"

namespace stepcast {

/// How a phase's traffic moves between domains.
struct ScaleOutTraffic {
  enum class Pattern : std::uint8_t {
    /// To the next domain, which passes it on.
    ring,
    /// A half, a quarter ... to the domains that are 1, 2, 4 ... away.
    doubling,
    /// Equally to every other rank, also within a domain.
    direct,
    /// Equally to the member in the same position of every other domain.
    rails,
    /// The whole size to the next domain, or to the next member within one, which keeps it.
    neighbours
  };

  Pattern pattern = Pattern::ring;
  /// The hops between domains that the phase waits for, one after another.
  int hops = 0;
};

/// A part of a collective in which the whole group acts as one: it waits for a latency, and then
/// moves data until its busiest link is done.
struct PlanPhase {
  Duration latency;
  /// The busiest link's time for each byte of the collective's size.
  double seconds_per_byte = 0;
  /// For each footprint of the group: the links used, each with the share of the transfer's time
  /// that it is busy.
  std::vector<std::vector<LinkShare>> busy;

  /// Chunks follow each other through the hops. With the best number of them, filling and draining
  /// that pipeline takes the geometric mean of this and the transfer's time.
  double fill_seconds = 0;

  /// The traffic on each link of `busy` and, by footprint, the traffic that leaves through each
  /// member's NIC. Both are multiples of the collective's size.
  std::vector<std::vector<double>> volume;
  std::vector<double> egress;
  ScaleOutTraffic scale_out;
  /// For a direct pattern, by footprint: what each member sends to each other one in its domain.
  std::vector<double> pair_volume;
  /// The `seconds_per_byte` that `busy` refers to, before a library's losses.
  double wire_seconds_per_byte = 0;
  /// Where the library fixes the chunks instead: the stages that the first must pass before all
  /// stages are busy, and the most bytes that one stage holds.
  int fill_stages = 0;
  double stage_bytes = 0;

  [[nodiscard]] double transfer_seconds(Bytes bytes) const {
    return seconds_per_byte * static_cast<double>(bytes.count());
  }
  [[nodiscard]] double pipeline_fill_seconds(Bytes bytes) const {
    // A small call is cut into smaller chunks.
    const double in_a_stage = std::min(stage_bytes, static_cast<double>(bytes.count()) / 4);
    return std::sqrt(fill_seconds * transfer_seconds(bytes)) +
           fill_stages * in_a_stage * seconds_per_byte;
  }
  /// The time for which it loads no link.
  [[nodiscard]] Duration waiting_time(Bytes bytes) const {
    return latency + from_seconds(pipeline_fill_seconds(bytes));
  }
};

/// One algorithm on one shape of group, for any size.
struct Plan {
  std::vector<PlanPhase> phases;

  /// Its time with the links to itself.
  [[nodiscard]] Duration time(Bytes bytes) const {
    Duration total;
    for (const PlanPhase& phase : phases)
      total += phase.waiting_time(bytes) + from_seconds(phase.transfer_seconds(bytes));
    return total;
  }
  /// The same, unrounded. A poor plan's time may be too long for a Duration.
  [[nodiscard]] double seconds(Bytes bytes) const {
    double total = 0;
    for (const PlanPhase& phase : phases)
      total += in_seconds(phase.latency) + phase.pipeline_fill_seconds(bytes) +
               phase.transfer_seconds(bytes);
    return total;
  }
};

}  // namespace stepcast
