#pragma once

// Adaptive routing in its steady state. A pair of switches sends a share of its traffic by way of a
// third (Valiant), and only as much as its shortest paths can't take (UGAL).

#include <map>
#include <memory>
#include <utility>

#include "topology/router.h"

namespace stepcast {

using NodePair = std::pair<int, int>;
/// By first and last node, in any unit.
using NodeTraffic = std::map<NodePair, double>;
/// Only of the pairs that leave their shortest paths.
using Detours = std::map<NodePair, std::vector<LinkShare>>;

class DetourPlanner {
 public:
  DetourPlanner(const SwitchGraph& graph, Router& router);

  /// The fewest detours that keep each link's traffic, over its rate, within `allowed`. If none do,
  /// those that leave the fullest link the emptiest.
  std::shared_ptr<const Detours> plan(const NodeTraffic& traffic, double allowed);

  /// The devices on these devices' first switches, for each of these.
  [[nodiscard]] double crowding(const std::vector<int>& devices) const;

 private:
  [[nodiscard]] Detours find(const NodeTraffic& traffic, double allowed);
  [[nodiscard]] bool overloads(const NodeTraffic& traffic, double allowed);
  /// Through at most so many other switches, the more through the better joined. Empty if none.
  [[nodiscard]] std::vector<LinkShare> around(NodePair ends, int most);
  [[nodiscard]] bool is_waypoint(int node, NodePair ends);

  const SwitchGraph& graph_;
  Router& router_;
  /// By node: itself or, if it hangs on one link, the node at the other end.
  std::vector<int> hub_of_;
  std::vector<int> devices_on_;
  std::vector<int> hubs_;
  std::map<int, std::vector<int>> hubs_of_group_;
  std::map<std::pair<double, NodeTraffic>, std::shared_ptr<const Detours>> known_;
  std::int64_t remembered_links_ = 0;
};

}  // namespace stepcast
