#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>

#include "topology/route.h"
#include "topology/switch_graph.h"

namespace stepcast {

class DetourPlanner;

/// Finds the shortest paths between a graph's nodes. A route's links are the graph's edges. A route
/// is valid until the next call, and each call throws an InputError if no path exists.
class Router {
 public:
  explicit Router(const SwitchGraph& graph);
  Router(const Router&) = delete;
  Router& operator=(const Router&) = delete;
  ~Router();

  /// Packet spraying: at each node, traffic splits over the links that lead closer. It splits
  /// evenly or, in an adaptive graph, in proportion to each link's capacity on to the destination.
  const Route& spread(int from, int to);
  /// ECMP: at each node, the hash picks one of the links that lead closer.
  const Route& hashed(int from, int to, std::uint64_t hash);

  /// The length of the shortest path, if there is one. Not available for a tree.
  std::optional<int> hops(int from, int to);
  /// Null unless the graph is adaptive, and has more than one path between its nodes.
  [[nodiscard]] DetourPlanner* detours() const { return detours_.get(); }

  /// Throws an InputError that names a device which the others can't reach.
  void check_connected();

 private:
  static constexpr std::uint16_t unreachable = UINT16_MAX;

  struct OutEdge {
    int edge = 0;
    int to = 0;
  };
  struct Uplink {
    int edge = -1;
    int parent = 0;
    Duration latency;
  };

  const std::vector<std::uint16_t>& hops_to(int node);
  /// Valid until the next call.
  [[nodiscard]] std::span<const int> edges_towards(int from, int to);
  /// For each edge of the shortest paths: its share of the capacity from its node to the
  /// destination.
  [[nodiscard]] std::map<int, double> weights_towards(int from, int to);
  const Route& through_tree(int from, int to);

  const SwitchGraph& graph_;
  /// By node: its working edges.
  std::vector<std::vector<OutEdge>> out_edges_;
  std::vector<std::vector<int>> in_edges_;
  std::vector<std::vector<std::uint16_t>> hops_;
  /// In a tree, each node's edge to its parent.
  std::vector<Uplink> uplinks_;
  std::map<std::pair<int, int>, Route> spread_;
  std::int64_t cached_links_ = 0;
  Route route_;
  std::vector<int> closer_;
  std::unique_ptr<DetourPlanner> detours_;
};

/// Combines two values into a hash that is the same on every machine (SplitMix64's finaliser).
std::uint64_t mix(std::uint64_t hash, std::uint64_t more);

}  // namespace stepcast
