#include "topology/router.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/quantity.h"
#include "topology/detours.h"

namespace stepcast {
namespace {

/// The table of hops grows with the square of this.
constexpr int max_nodes = 16'384;
constexpr std::int64_t max_cached_links = 1 << 23;

}  // namespace

std::uint64_t mix(std::uint64_t hash, std::uint64_t more) {
  hash += 0x9E3779B97F4A7C15U * (more + 1);
  hash = (hash ^ (hash >> 30U)) * 0xBF58476D1CE4E5B9U;
  hash = (hash ^ (hash >> 27U)) * 0x94D049BB133111EBU;
  return hash ^ (hash >> 31U);
}

Router::Router(const SwitchGraph& graph) : graph_(graph) {
  const int nodes = length(graph.nodes);
  if (graph.is_tree) {
    uplinks_.resize(nodes);
    for (int edge = 0; edge < length(graph.edges); edge += 2)
      uplinks_[graph.edges[edge].from] = {edge, graph.edges[edge].to, graph.edges[edge].latency};
    return;
  }
  if (nodes > max_nodes) {
    throw InputError(fmt::format("the fabric has {} nodes to route between, and the limit is {}.",
                                 with_commas(nodes), with_commas(max_nodes)));
  }
  out_edges_.resize(nodes);
  in_edges_.resize(nodes);
  hops_.resize(nodes);
  for (int edge = 0; edge < length(graph.edges); ++edge) {
    if (graph.edges[edge].rate == 0) continue;
    out_edges_[graph.edges[edge].from].push_back({edge, graph.edges[edge].to});
    in_edges_[graph.edges[edge].to].push_back(edge);
  }
  if (graph.is_adaptive) detours_ = std::make_unique<DetourPlanner>(graph, *this);
}

Router::~Router() = default;

std::optional<int> Router::hops(int from, int to) {
  const std::uint16_t count = hops_to(to)[from];
  return count == unreachable ? std::nullopt : std::optional<int>(count);
}

const std::vector<std::uint16_t>& Router::hops_to(int node) {
  std::vector<std::uint16_t>& hops = hops_[node];
  if (!hops.empty()) return hops;
  hops.resize(graph_.nodes.size(), unreachable);
  hops[node] = 0;
  std::vector<int> queue{node};
  // A bandwidth matrix has all its nodes one hop away, and the square of their number in edges.
  for (int next = 0; next < length(queue) && length(queue) < length(hops); ++next) {
    for (const int edge : in_edges_[queue[next]]) {
      const int before = graph_.edges[edge].from;
      if (hops[before] != unreachable) continue;
      hops[before] = static_cast<std::uint16_t>(hops[queue[next]] + 1);
      queue.push_back(before);
    }
  }
  return hops;
}

std::span<const int> Router::edges_towards(int from, int to) {
  const std::vector<std::uint16_t>& hops = hops_to(to);
  if (hops[from] == unreachable) {
    throw InputError(fmt::format("the fabric is disconnected: no path leads from {} to {}.",
                                 graph_.nodes[from].name, graph_.nodes[to].name));
  }
  if (closer_.size() < out_edges_[from].size()) closer_.resize(out_edges_[from].size());
  std::size_t count = 0;
  for (const auto [edge, next] : out_edges_[from]) {
    closer_[count] = edge;
    count += hops[next] < hops[from] ? 1 : 0;
  }
  return {closer_.data(), count};
}

std::map<int, double> Router::weights_towards(int from, int to) {
  // Breadth first, so that each edge comes after all those that lead to it.
  std::vector<int> nodes{from};
  std::vector<int> edges;
  std::map<int, double> capacities{{from, 0}};
  for (int next = 0; nodes[next] != to; ++next) {
    for (const int edge : edges_towards(nodes[next], to)) {
      edges.push_back(edge);
      if (capacities.try_emplace(graph_.edges[edge].to).second)
        nodes.push_back(graph_.edges[edge].to);
    }
  }
  capacities[to] = HUGE_VAL;
  std::map<int, double> weights;
  std::ranges::reverse(edges);
  for (const int number : edges) {
    const SwitchGraph::Edge& edge = graph_.edges[number];
    // Edges inside one switch have an infinite rate, which would break the sums.
    constexpr double max_rate = 1e9;
    capacities[edge.from] += weights[number] = std::min({edge.rate, capacities[edge.to], max_rate});
  }
  for (auto& [edge, weight] : weights) weight /= capacities[graph_.edges[edge].from];
  return weights;
}

const Route& Router::through_tree(int from, int to) {
  route_.links.clear();
  route_.latency = {};
  // A parent comes after its children, so the lower number is never the common ancestor.
  while (from != to) {
    const bool climbs = from < to;
    int& lower = climbs ? from : to;
    const auto [edge, parent, latency] = uplinks_[lower];
    route_.links.push_back({climbs ? edge : edge + 1, 1});
    route_.latency += latency;
    lower = parent;
  }
  return route_;
}

const Route& Router::spread(int from, int to) {
  if (graph_.is_tree) return through_tree(from, to);
  if (const auto known = spread_.find({from, to}); known != spread_.end()) return known->second;
  const std::map<int, double> weights =
      graph_.is_adaptive ? weights_towards(from, to) : std::map<int, double>();
  Route route;
  for (std::map<int, double> front{{from, 1.0}}; !front.contains(to);) {
    std::map<int, double> next_front;
    Duration slowest;
    for (const auto& [node, share] : front) {
      const std::span<const int> closer = edges_towards(node, to);
      for (const int edge : closer) {
        const double part = graph_.is_adaptive ? share * weights.at(edge) : share / length(closer);
        route.links.push_back({edge, part});
        next_front[graph_.edges[edge].to] += part;
        slowest = std::max(slowest, graph_.edges[edge].latency);
      }
    }
    route.latency += slowest;
    front = std::move(next_front);
  }
  cached_links_ += length(route.links);
  if (cached_links_ > max_cached_links) return route_ = std::move(route);
  return spread_[{from, to}] = std::move(route);
}

const Route& Router::hashed(int from, int to, std::uint64_t hash) {
  if (graph_.is_tree) return through_tree(from, to);
  route_.links.clear();
  route_.latency = {};
  while (from != to) {
    const std::span<const int> closer = edges_towards(from, to);
    const int edge = closer[mix(hash, from) % closer.size()];
    route_.links.push_back({edge, 1});
    route_.latency += graph_.edges[edge].latency;
    from = graph_.edges[edge].to;
  }
  return route_;
}

void Router::check_connected() {
  if (graph_.is_tree) return;
  // A matrix can give a link in one direction only, so both ways are followed.
  std::vector<bool> reached(graph_.nodes.size());
  for (int device = 0; device < length(graph_.node_of_device); ++device) {
    const int first = graph_.entry(0, device);
    const int own = graph_.node_of_device[device];
    for (std::vector<int> open{first}; !open.empty();) {
      const int node = open.back();
      open.pop_back();
      if (reached[node]) continue;
      reached[node] = true;
      for (const OutEdge& edge : out_edges_[node]) open.push_back(edge.to);
    }
    std::pair ends{device, graph_.nodes[first].first_device};
    if (hops_to(first)[own] != unreachable) {
      if (reached[own]) continue;
      std::swap(ends.first, ends.second);
    }
    throw InputError(
        fmt::format("the fabric is disconnected: no path leads from device {} to device {}.",
                    ends.first, ends.second));
  }
}

}  // namespace stepcast
