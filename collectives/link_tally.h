#pragma once

#include <unordered_map>
#include <utility>
#include <vector>

#include "collectives/group_shape.h"
#include "collectives/plan.h"
#include "topology/detours.h"

namespace stepcast {

/// What a phase, or one of its flows, asks of a link.
struct LinkNeed {
  /// Its number in the cluster.
  int link = 0;
  /// Of the transfer's time.
  double share = 0;
  /// A multiple of the collective's size.
  double carried = 0;
};

/// Adds up traffic on the cluster's links. Amounts are multiples of the collective's size.
class LinkTally {
 public:
  explicit LinkTally(const Topology& topology, std::shared_ptr<const Detours> detours = {})
      : topology_(topology), detours_(std::move(detours)) {}

  void add(int domain, LocalLink link, double amount) {
    carried_[topology_.link_number(domain, link)] += amount;
  }
  /// A device's own links, on the way out of its domain or in.
  void leave(int device, double amount);
  void enter(int device, double amount);

  /// The rest of the way between those, on a fabric with switches. Returns its latency.
  Duration send(int from, int to, double amount);
  /// The same in two steps, for callers that pool the traffic between two nodes: to the first
  /// switch, which returns that and the last, and then over all paths between them.
  std::pair<int, int> reach_switches(int from, int to, double amount);
  Duration spread(std::pair<int, int> nodes, double amount);
  /// On rails, what leaves crosses its domain first, and takes the forwarder's NIC in place of the
  /// sender's.
  void forward(int sender, int forwarder, double amount);

  /// Once the tally holds a whole phase. Null unless the fabric is adaptive.
  std::shared_ptr<const Detours> choose_detours(const PlanPhase& phase, const PlacedGroup& group);

  /// Adds the tally to what the phase needs already, and empties it.
  void move_into(std::vector<LinkNeed>& needs, const PlanPhase& phase);

 private:
  void follow(const std::vector<LinkShare>& links, double amount);

  const Topology& topology_;
  std::unordered_map<int, double> carried_;
  /// In an adaptive fabric, traffic waits here until its routes are known.
  NodeTraffic unrouted_;
  std::shared_ptr<const Detours> detours_;
};

}  // namespace stepcast
