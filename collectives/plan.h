#pragma once

#include <cmath>
#include <vector>

#include "topology/topology.h"

namespace stepcast {

/// Who gets what leaves a domain.
struct Crossing {
  enum class Pattern : std::uint8_t {
    /// The next domain, which passes it on.
    ring,
    /// Those 1, 2, 4 ... away: a half, a quarter ...
    doubling,
    /// Every other rank alike, also within a domain.
    direct,
    /// The next domain, or the next member within one. It gets the whole size, and keeps it.
    neighbours
  };

  Pattern pattern = Pattern::ring;
  /// The hops between domains that the phase waits for, one after another.
  int hops = 0;
};

/// A stretch of a collective in which the whole group acts as one: it waits out a latency, and
/// then moves data until its busiest link is done.
struct PlanPhase {
  Duration latency;
  /// On the busiest link, for each byte of the collective's size.
  double seconds_per_byte = 0;
  /// For each footprint of the group: the links used, each with the share of the transfer's time
  /// that it is busy.
  std::vector<std::vector<LinkShare>> busy;

  /// Chunks follow each other through the hops. With the best number of them, filling and draining
  /// that pipeline takes the geometric mean of this and the transfer's time.
  double fill_seconds = 0;

  /// As `busy`, what each link carries, and by footprint, what leaves through each member's NIC.
  /// Both are multiples of the collective's size.
  std::vector<std::vector<double>> carried;
  std::vector<double> leaving;
  Crossing crossing;
  /// By footprint, of a direct pattern: what each member sends to each other one there.
  std::vector<double> exchanged;
  /// The `seconds_per_byte` that `busy` refers to, before a library's losses.
  double wire_seconds_per_byte = 0;

  [[nodiscard]] double transfer_seconds(Bytes bytes) const {
    return seconds_per_byte * static_cast<double>(bytes.count());
  }
  [[nodiscard]] double filling_seconds(Bytes bytes) const {
    return std::sqrt(fill_seconds * transfer_seconds(bytes));
  }
  /// The time in which it leaves the links to others.
  [[nodiscard]] Duration waiting_time(Bytes bytes) const {
    return latency + from_seconds(filling_seconds(bytes));
  }
  [[nodiscard]] Duration transfer_time(Bytes bytes) const {
    return from_seconds(transfer_seconds(bytes));
  }
};

/// One algorithm on one shape of group, for any size.
struct Plan {
  std::vector<PlanPhase> phases;

  /// With the links to itself.
  [[nodiscard]] Duration time(Bytes bytes) const {
    Duration total;
    for (const PlanPhase& phase : phases)
      total += phase.waiting_time(bytes) + phase.transfer_time(bytes);
    return total;
  }
  /// The same, unrounded. A poor plan's time may be too long for a Duration.
  [[nodiscard]] double seconds(Bytes bytes) const {
    double total = 0;
    for (const PlanPhase& phase : phases)
      total +=
          in_seconds(phase.latency) + phase.filling_seconds(bytes) + phase.transfer_seconds(bytes);
    return total;
  }
};

}  // namespace stepcast
