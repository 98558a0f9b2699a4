#pragma once

// Adaptive routing in its steady state. A pair of switches sends a share of its traffic by way of a
// third (Valiant routing), and only as much as its shortest paths can't take (UGAL).

#include <map>
#include <memory>
#include <utility>

#include "topology/router.h"

namespace stepcast {

using NodePair = std::pair<int, int>;
/// The traffic between each source and destination node, in any unit.
using NodeTraffic = std::map<NodePair, double>;
/// The routes of the pairs that leave their shortest paths.
using Detours = std::map<NodePair, std::vector<LinkShare>>;

class DetourPlanner {
 public:
  DetourPlanner(const SwitchGraph& graph, Router& router);

  /// The least detouring that keeps each link's load (its traffic over its rate) within `allowed`.
  /// If that is impossible, the detours that minimise the highest load.
  std::shared_ptr<const Detours> plan(const NodeTraffic& traffic, double allowed);

  /// The number of devices that share these devices' first switches, divided by the number of
  /// these.
  [[nodiscard]] double congestion(const std::vector<int>& devices) const;

 private:
  [[nodiscard]] Detours find(const NodeTraffic& traffic, double allowed);
  [[nodiscard]] bool overloads(const NodeTraffic& traffic, double allowed);
  /// A route spread over at most `max_count` intermediate switches, with more traffic through the
  /// better connected ones. Empty if there is none.
  [[nodiscard]] std::vector<LinkShare> detour(NodePair ends, int max_count);
  [[nodiscard]] bool is_waypoint(int node, NodePair ends);

  const SwitchGraph& graph_;
  Router& router_;
  /// By node: itself or, if it has only one link, the node at the other end.
  std::vector<int> hub_of_;
  std::vector<int> devices_on_;
  std::vector<int> hubs_;
  std::map<int, std::vector<int>> hubs_of_group_;
  std::map<std::pair<double, NodeTraffic>, std::shared_ptr<const Detours>> cache_;
  std::int64_t cached_links_ = 0;
};

}  // namespace stepcast
