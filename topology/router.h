#pragma once

#include <map>
#include <memory>
#include <optional>

#include "topology/route.h"
#include "topology/switch_graph.h"

namespace stepcast {

class DetourPlanner;

/// Finds the paths with the fewest hops between a graph's nodes. Links are edges, by their numbers.
/// A route is valid until the next is asked for. Each call throws an InputError if no path exists.
class Router {
 public:
  explicit Router(const SwitchGraph& graph);
  Router(const Router&) = delete;
  Router& operator=(const Router&) = delete;
  ~Router();

  /// At each node, traffic splits over the links that lead closer: evenly, or in an adaptive graph
  /// by the rate that each has on to the end.
  const Route& spread(int from, int to);
  /// At each node, the hash picks one of them, as ECMP does.
  const Route& hashed(int from, int to, std::uint64_t hash);

  /// Not in a tree. Nothing if no path exists.
  std::optional<int> hops(int from, int to);
  /// Null unless the graph is adaptive, and has more than one way between its nodes.
  [[nodiscard]] DetourPlanner* detours() const { return detours_.get(); }

  /// Throws an InputError that names a device which the others can't reach.
  void check_connected();

 private:
  static constexpr std::uint16_t unreachable = UINT16_MAX;

  const std::vector<std::uint16_t>& hops_to(int node);
  [[nodiscard]] std::vector<int> edges_towards(int from, int to);
  /// By edge of the shortest paths: its share of the rate from its node on to the end.
  [[nodiscard]] std::map<int, double> weights_towards(int from, int to);
  const Route& through_tree(int from, int to);

  const SwitchGraph& graph_;
  /// By node: its working edges.
  std::vector<std::vector<int>> leaving_;
  std::vector<std::vector<int>> entering_;
  std::vector<std::vector<std::uint16_t>> hops_;
  /// Of a tree, by node: the edge to its parent, or -1.
  std::vector<int> uplink_;
  std::map<std::pair<int, int>, Route> spread_;
  std::int64_t remembered_links_ = 0;
  Route route_;
  std::unique_ptr<DetourPlanner> detours_;
};

/// The same on every machine (SplitMix64's finaliser).
std::uint64_t mix(std::uint64_t hash, std::uint64_t more);

}  // namespace stepcast
