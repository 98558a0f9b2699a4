#include "topology/switch_graph.h"

#include <algorithm>
#include <map>

namespace stepcast {

Inventory take_inventory(const SwitchGraph& graph) {
  Inventory inventory{.cables = graph.access_cables};
  for (const SwitchGraph::Node& node : graph.nodes) inventory.switches += node.switches;
  // A cable carries both directions, but a file may list only one.
  std::map<std::pair<int, int>, std::array<std::int64_t, 2>> by_direction;
  for (const SwitchGraph::Edge& edge : graph.edges) {
    if (edge.tier == LinkTier::shared_nic) continue;
    by_direction[std::minmax(edge.from, edge.to)].at(edge.from < edge.to ? 0 : 1) += edge.cables;
  }
  for (const auto& [ends, cables] : by_direction)
    inventory.cables += std::max(cables[0], cables[1]);
  return inventory;
}

}  // namespace stepcast
