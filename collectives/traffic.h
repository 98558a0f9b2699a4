#pragma once

#include <bit>
#include <map>
#include <vector>

#include "collectives/plan.h"

namespace stepcast {

inline int log2_up(int n) { return static_cast<int>(std::bit_width(static_cast<unsigned>(n - 1))); }

/// The bytes that one phase puts on the links of one domain. Amounts are multiples of the
/// collective's size. A pattern inside the domain returns the latency of its longest route.
class DomainTraffic {
 public:
  /// `hop_cost` comes on top of each route's latency.
  DomainTraffic(const Topology& topology, const std::vector<int>& positions, Duration hop_cost)
      : topology_(&topology), positions_(&positions), hop_cost_(hop_cost) {}

  [[nodiscard]] int members() const { return length(*positions_); }

  /// Between two members, by their places in the footprint.
  Duration send(int from, int to, double amount);
  /// Each member sends `amount` to the next one.
  Duration shift(double amount);
  /// Each member sends `amount` around rings. Like NCCL's channels, the rings run both ways on a
  /// wired ring, and over every link among the members of a full mesh.
  Duration circulate(double amount);
  /// Each member sends `amount` to every other.
  Duration exchange(double amount);

  /// Each member sends, or receives, `amount` through its own NIC.
  void leave(double amount);
  void enter(double amount);
  void cross(double amount);

  [[nodiscard]] const std::map<LocalLink, double>& amounts() const { return amounts_; }

 private:
  const Topology* topology_;
  const std::vector<int>* positions_;
  Duration hop_cost_;
  std::map<LocalLink, double> amounts_;
};

/// Turns the traffic of each footprint into a phase.
PlanPhase make_phase(const Topology& topology, const std::vector<DomainTraffic>& footprints,
                     Duration latency);

}  // namespace stepcast
