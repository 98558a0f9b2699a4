#pragma once

#include <bit>
#include <map>
#include <vector>

#include "collectives/plan.h"

namespace stepcast {

inline int log2_up(int n) { return static_cast<int>(std::bit_width(static_cast<unsigned>(n - 1))); }

/// By axis, how many different coordinates these places have.
std::vector<int> sides_spanned(const Mesh& mesh, const std::vector<int>& places);

/// Of a send_recv, only a domain's first and last members use their NICs. Where nothing lies before
/// or beyond a NIC, charging every member's takes as long, and lets stages fold by symmetry.
inline bool charges_border_nics_alone(const Fabric& fabric) {
  return fabric.switches || fabric.has_flows || fabric.nic_behind_port;
}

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
  /// The same, but the first receives through its NIC, and the last sends through its own.
  Duration relay(double amount);
  /// Each member sends `amount` around rings. Like NCCL's channels, the rings run both ways on a
  /// wired ring, and over every link among the members of a full mesh. On a lattice they run along
  /// all the dimensions that the members span at once, and the latency is that of a mean step.
  Duration circulate(double amount);
  /// Each member sends `amount` to every other.
  Duration exchange(double amount);
  /// Each member sends so much to the domain's switch, and receives so much from it.
  Duration use_switch(double sent, double received);

  /// Each member sends, or receives, `amount` through its own NIC.
  void leave(double amount);
  void enter(double amount);
  void cross(double amount);

  /// The scale-up links reach only this share of their rate.
  void slow_down(double speed) { speed_ = speed; }

  [[nodiscard]] const std::map<LocalLink, double>& amounts() const { return amounts_; }
  [[nodiscard]] double leaving() const { return leaving_; }
  [[nodiscard]] double exchanged() const { return exchanged_; }
  [[nodiscard]] double speed() const { return speed_; }

 private:
  void leave_from(int position, double amount);
  void enter_at(int position, double amount);
  /// The members' own grid within a lattice, or one line of them all if they form none.
  [[nodiscard]] Mesh subgrid() const;
  Duration circulate_on_lattice(double amount);
  Duration exchange_on_lattice(double amount);

  const Topology* topology_;
  const std::vector<int>* positions_;
  Duration hop_cost_;
  std::map<LocalLink, double> amounts_;
  double leaving_ = 0;
  double exchanged_ = 0;
  double speed_ = 1;
};

/// Turns the traffic of each footprint into a phase.
PlanPhase make_phase(const Topology& topology, const std::vector<DomainTraffic>& footprints,
                     Duration latency);

}  // namespace stepcast
