#pragma once

#include <string>
#include <vector>

#include "core/integers.h"
#include "core/names.h"
#include "core/units.h"

namespace stepcast {

enum class LinkTier : std::uint8_t {
  scale_up,
  nic,
  shared_nic,
  leaf_spine,
  spine_core,
  local,
  global,
  neighbour,
  custom,
  site
};
template <>
inline constexpr auto enum_names<LinkTier> =
    std::array{"scale-up", "nic",    "shared-nic", "leaf-spine", "spine-core",
               "local",    "global", "neighbour",  "custom",     "site"};

/// The scale-out network beyond the devices' NICs.
struct SwitchGraph {
  struct Node {
    std::string name;
    /// The lowest of the devices below it.
    int first_device = 0;
    /// The switches that it stands for: 0 for a NIC or a device, and several for a pool.
    int switches = 0;
    /// The group of a dragonfly's router. Traffic within a group never leaves it.
    int group = 0;
  };
  /// One direction of a cable, or of a pool of cables that share their traffic evenly.
  struct Edge {
    int from = 0;
    int to = 0;
    /// The rate, as a multiple of a NIC's. It is 0 if the link has failed.
    double rate = 0;
    Duration latency;
    LinkTier tier = LinkTier::custom;
    /// 0 for an edge that only joins two parts of one switch, and never limits traffic.
    int cables = 1;
  };

  std::vector<Node> nodes;
  std::vector<Edge> edges;
  std::vector<int> node_of_device;
  /// False if it is built on the ideal non-blocking switch, which nobody can buy.
  bool is_physical = true;
  /// The cables from the NICs to their first switches.
  int access_cables = 0;
  /// On a rail-optimised fabric, the size of a domain, and otherwise 0. Traffic first moves to the
  /// receiver's position in the sender's domain, and so stays on one rail (PXN).
  int rail_domain = 0;

  /// Whether its switches weigh their links by rate, and take detours where those are faster.
  bool is_adaptive = false;

  /// In a tree, the even edges lead up, and each is followed by its reverse.
  bool is_tree = false;
  /// For a tree whose subtrees of one level are all alike: how many consecutive devices a subtree
  /// of each level spans. Empty for any other graph.
  std::vector<int> branch_sizes;

  int add_node(Node node) {
    nodes.push_back(std::move(node));
    return length(nodes) - 1;
  }
  /// Adds the edge and its reverse.
  void join(const Edge& edge) {
    edges.push_back(edge);
    edges.push_back({edge.to, edge.from, edge.rate, edge.latency, edge.tier, edge.cables});
  }
  /// The device through whose NIC traffic between two devices leaves, and the node where it enters
  /// the fabric.
  [[nodiscard]] int forwarder(int from, int to) const {
    return rail_domain > 0 ? from - from % rail_domain + to % rail_domain : from;
  }
  [[nodiscard]] int entry(int from, int to) const { return node_of_device[forwarder(from, to)]; }
};

struct Inventory {
  std::int64_t switches = 0;
  std::int64_t cables = 0;
};
Inventory take_inventory(const SwitchGraph& graph);

}  // namespace stepcast
