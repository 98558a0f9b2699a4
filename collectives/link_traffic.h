#pragma once

#include <unordered_map>
#include <utility>
#include <vector>

#include "collectives/group_shape.h"
#include "collectives/plan.h"
#include "topology/detours.h"

namespace stepcast {

/// The demand of a phase, or of one of its flows, on a link.
struct LinkDemand {
  /// The link's number in the cluster.
  int link = 0;
  /// The share of the transfer's time for which the link is busy.
  double share = 0;
  /// The traffic, as a multiple of the collective's size.
  double volume = 0;
};

/// Adds up traffic on the cluster's links. Amounts are multiples of the collective's size.
class LinkTraffic {
 public:
  explicit LinkTraffic(const Topology& topology, std::shared_ptr<const Detours> detours = {})
      : topology_(topology), detours_(std::move(detours)) {}

  void add(int domain, LocalLink link, double amount) {
    volumes_[topology_.link_number(domain, link)] += amount;
  }
  /// Loads a device's own links, on the way out of its domain or into it.
  void use_nic(int device, NicDirection direction, double amount);

  /// Loads the switches' links between two devices' NICs. Returns the latency of the route.
  Duration send(int from, int to, double amount);
  /// `send` in two steps, for callers that pool the traffic between two nodes. The first returns
  /// the nodes where the traffic enters and leaves the fabric, and the second sprays it between
  /// them.
  std::pair<int, int> reach_switches(int from, int to, double amount);
  Duration spread(std::pair<int, int> nodes, double amount);
  /// On a rail-optimised fabric, traffic crosses its domain first, and takes the forwarder's NIC in
  /// place of the sender's.
  void forward(int sender, int forwarder, double amount);

  /// Call this once a whole phase has been added. Returns null unless the fabric is adaptive.
  std::shared_ptr<const Detours> choose_detours(const PlanPhase& phase, const PlacedGroup& group);

  /// Adds the accumulated traffic to `demands`, and starts afresh.
  void move_into(std::vector<LinkDemand>& demands, const PlanPhase& phase);

 private:
  void add_route(const std::vector<LinkShare>& links, double amount);

  const Topology& topology_;
  std::unordered_map<int, double> volumes_;
  /// In an adaptive fabric, traffic waits here until its routes are known.
  NodeTraffic unrouted_;
  std::shared_ptr<const Detours> detours_;
};

}  // namespace stepcast
