#pragma once

#include <algorithm>
#include <bit>
#include <map>
#include <vector>

#include "collectives/plan.h"

namespace stepcast {

inline int log2_up(int n) { return static_cast<int>(std::bit_width(static_cast<unsigned>(n - 1))); }

/// In a step of halving-doubling among `count` members: a member's peer, and the share of the
/// buffer that it sends. Counts that aren't powers of two use Bruck's algorithm, which has as many
/// steps and bytes.
inline int doubling_peer(int member, int distance, int count) {
  return std::has_single_bit<unsigned>(count) ? member ^ distance : (member + distance) % count;
}
inline double halving_share(int distance, int count) {
  if (std::has_single_bit<unsigned>(count)) return 0.5 / distance;
  return 1.0 * std::min(distance, count - distance) / count;
}

/// By axis: the number of different coordinates among these nodes.
std::vector<int> extents_spanned(const Mesh& mesh, const std::vector<int>& nodes);

/// In a send_recv, only a domain's first and last members use their NICs. If a NIC shares no link
/// with other traffic, charging every member's NIC takes as long, and lets stages fold by symmetry.
inline bool charges_only_boundary_nics(const Fabric& fabric) {
  return fabric.switches || fabric.has_flows || fabric.nic_behind_port;
}

/// The bytes that one phase puts on the links of one domain. Amounts are multiples of the
/// collective's size. A pattern inside the domain returns the latency of its longest route.
class DomainTraffic {
 public:
  /// `hop_cost` is added to each route's latency.
  DomainTraffic(const Topology& topology, const std::vector<int>& positions, Duration hop_cost)
      : topology_(&topology), positions_(&positions), hop_cost_(hop_cost) {}

  [[nodiscard]] int members() const { return length(*positions_); }

  /// Sends between two members, given by their indices in the footprint.
  Duration send(int from, int to, double amount);
  /// Each member sends `amount` to the next one.
  Duration shift(double amount);
  /// Like `shift`, but the first member receives through its NIC, and the last sends through its
  /// own.
  Duration relay(double amount);
  /// Each member sends `amount` around rings. Like NCCL's channels, the rings run both ways on a
  /// wired ring, and over every link among the members of a full mesh. On a lattice they run along
  /// all the dimensions that the members span at once, and the latency is that of a mean step.
  Duration send_on_rings(double amount);
  /// Each member sends `amount` to every other.
  Duration exchange(double amount);
  /// Each member sends `sent` to the domain's switch, and receives `received` from it.
  Duration use_switch(double sent, double received);

  /// Each member moves `amount` through its own NIC, in one direction or in both.
  void use_nics(NicDirection direction, double amount);
  void use_nics(double amount);

  /// The scale-up links reach only this share of their rate.
  void set_speed(double speed) { speed_ = speed; }

  [[nodiscard]] const std::map<LocalLink, double>& amounts() const { return amounts_; }
  [[nodiscard]] double egress() const { return egress_; }
  [[nodiscard]] double pair_volume() const { return pair_volume_; }
  [[nodiscard]] double speed() const { return speed_; }

 private:
  void use_nic(int position, NicDirection direction, double amount);
  /// The members' own grid within a lattice, or one line of them all if they form none.
  [[nodiscard]] Mesh subgrid() const;
  Duration send_on_lattice_rings(double amount);
  Duration exchange_on_lattice(double amount);

  const Topology* topology_;
  const std::vector<int>* positions_;
  Duration hop_cost_;
  std::map<LocalLink, double> amounts_;
  double egress_ = 0;
  double pair_volume_ = 0;
  double speed_ = 1;
};

/// Turns the traffic of each footprint into a phase.
PlanPhase make_phase(const Topology& topology, const std::vector<DomainTraffic>& footprints,
                     Duration latency);

}  // namespace stepcast
