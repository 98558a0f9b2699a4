#include "topology/detours.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

namespace stepcast {
namespace {

/// Routers consider a few detours, not all. The more pairs there are, the fewer each needs for an
/// even load.
constexpr int max_waypoints = 32;
constexpr int max_total_waypoints = 1 << 15;
/// A router takes a detour once its queueing delay exceeds the detour's extra latency, so that
/// latency costs no time. But no queue is longer than about this.
constexpr Duration max_added_latency{10'000'000};
constexpr std::int64_t max_cached_detour_links = 1 << 23;
/// The tolerance for rounding errors.
constexpr double slack = 1 + 1e-9;

std::vector<LinkShare> listed(const std::map<int, double>& shares) {
  std::vector<LinkShare> links;
  for (const auto& [link, share] : shares) {
    if (share > 0) links.push_back({link, share});
  }
  return links;
}

/// Finds each pair's share of detours. A load is a link's traffic over its rate.
class DetourShares {
 public:
  explicit DetourShares(const SwitchGraph& graph) : graph_(graph) {}

  void add(double amount, const std::vector<LinkShare>& direct,
           const std::vector<LinkShare>& detour) {
    pairs_.push_back({loads_of(direct, amount), loads_of(detour, amount), detour.empty() ? 0 : .5});
  }

  /// Returns the shares in the order of the calls to `add`.
  std::vector<double> solve(double allowed) && {
    constexpr int rounds = 24;
    for (int round = 0; round < rounds; ++round) shift_to_emptier_links();
    const double largest = std::ranges::max(pairs_, {}, &Pair::share).share;
    const double scale = largest > 0 ? best_scale(1 / largest, allowed) : 0;
    std::vector<double> shares;
    shares.reserve(pairs_.size());
    for (const Pair& pair : pairs_) shares.push_back(std::min(1.0, pair.share * scale));
    return shares;
  }

 private:
  struct Pair {
    std::vector<LinkShare> direct;
    std::vector<LinkShare> detour;
    double share = 0;
  };

  /// Numbers the links as they come, so that the work doesn't grow with the rest of the fabric.
  std::vector<LinkShare> loads_of(std::vector<LinkShare> links, double amount) {
    for (LinkShare& step : links) {
      step.share *= amount / graph_.edges[step.link].rate;
      step.link = numbers_.try_emplace(step.link, length(numbers_)).first->second;
    }
    return links;
  }

  [[nodiscard]] std::vector<double> loads(double scale) const {
    std::vector<double> sums(numbers_.size());
    for (const Pair& pair : pairs_) {
      for (const auto& [link, load] : pair.direct) sums[link] += load * (1 - scale * pair.share);
      for (const auto& [link, load] : pair.detour) sums[link] += load * scale * pair.share;
    }
    return sums;
  }

  /// One step towards minimising the sum of the loads' eighth powers, in which the fullest links
  /// weigh the most. All pairs move at once, so symmetric pairs stay symmetric.
  void shift_to_emptier_links() {
    std::vector<double> prices = loads(1);
    const double fullest = std::ranges::max(prices);
    for (double& price : prices) price = std::pow(price / fullest, 7);
    const auto cost = [&](const std::vector<LinkShare>& way) {
      double sum = 1e-100;
      for (const auto& [link, load] : way) sum += load * prices[link];
      return sum;
    };
    for (Pair& pair : pairs_) {
      if (pair.detour.empty()) continue;
      const double detour = pair.share * std::pow(cost(pair.direct) / cost(pair.detour), 1.0 / 8);
      pair.share = detour / (detour + 1 - pair.share);
    }
  }

  /// Each load is linear in a common factor on the shares, so the highest load is convex in it.
  /// This bisects for the factor at which that load becomes allowed, or stops falling.
  [[nodiscard]] double best_scale(double max_scale, double allowed) const {
    const std::vector<double> without = loads(0);
    const std::vector<double> with = loads(1);
    double low = 0;
    double high = max_scale;
    constexpr int halvings = 50;
    for (int step = 0; step < halvings; ++step) {
      const double scale = (low + high) / 2;
      double fullest = 0;
      bool falls = false;
      for (int link = 0; link < length(with); ++link) {
        const double load = without[link] + scale * (with[link] - without[link]);
        if (load <= fullest) continue;
        fullest = load;
        falls = with[link] * slack < without[link];
      }
      (falls && fullest > allowed ? low : high) = scale;
    }
    return low == 0 ? 0 : high;
  }

  const SwitchGraph& graph_;
  std::vector<Pair> pairs_;
  std::unordered_map<int, int> numbers_;
};

}  // namespace

DetourPlanner::DetourPlanner(const SwitchGraph& graph, Router& router)
    : graph_(graph), router_(router), devices_on_(graph.nodes.size()) {
  std::vector<std::vector<int>> ends(graph.nodes.size());
  for (const SwitchGraph::Edge& edge : graph.edges) {
    ends[edge.from].push_back(edge.to);
    ends[edge.to].push_back(edge.from);
  }
  for (int node = 0; node < length(ends); ++node) {
    const std::vector<int>& own = ends[node];
    const bool is_stub = length(own) == 2 && own[0] == own[1] && length(ends[own[0]]) > 2;
    hub_of_.push_back(is_stub ? own[0] : node);
    if (is_stub) continue;
    hubs_.push_back(node);
    hubs_of_group_[graph.nodes[node].group].push_back(node);
  }
  for (const int node : graph.node_of_device) ++devices_on_[hub_of_[node]];
}

double DetourPlanner::congestion(const std::vector<int>& devices) const {
  std::set<int> hubs;
  int neighbours = 0;
  for (const int device : devices) {
    const int hub = hub_of_[graph_.node_of_device[device]];
    if (hubs.insert(hub).second) neighbours += devices_on_[hub];
  }
  return 1.0 * neighbours / length(devices);
}

std::shared_ptr<const Detours> DetourPlanner::plan(const NodeTraffic& traffic, double allowed) {
  std::pair key{allowed, traffic};
  if (const auto known = cache_.find(key); known != cache_.end()) return known->second;
  auto detours = std::make_shared<const Detours>(find(traffic, allowed));
  cached_links_ += length(traffic);
  for (const auto& [ends, links] : *detours) cached_links_ += length(links);
  if (cached_links_ <= max_cached_detour_links) cache_.emplace(std::move(key), detours);
  return detours;
}

bool DetourPlanner::overloads(const NodeTraffic& traffic, double allowed) {
  std::unordered_map<int, double> loads;
  for (const auto& [ends, amount] : traffic) {
    for (const auto& [link, share] : router_.spread(ends.first, ends.second).links) {
      loads[link] += amount * share / graph_.edges[link].rate;
      if (loads[link] > allowed * slack) return true;
    }
  }
  return false;
}

Detours DetourPlanner::find(const NodeTraffic& traffic, double allowed) {
  const auto hubs_of = [&](NodePair ends) {
    return NodePair{hub_of_[ends.first], hub_of_[ends.second]};
  };
  NodeTraffic between_hubs;
  for (const auto& [ends, amount] : traffic) {
    const NodePair hubs = hubs_of(ends);
    if (hubs.first != hubs.second && amount > 0) between_hubs[hubs] += amount;
  }
  if (!overloads(between_hubs, allowed)) return {};

  const int waypoints = std::clamp(max_total_waypoints / length(between_hubs), 1, max_waypoints);
  DetourShares balance(graph_);
  Detours detour_routes;
  for (const auto& [hubs, amount] : between_hubs) {
    const std::vector<LinkShare>& way = detour_routes[hubs] = detour(hubs, waypoints);
    balance.add(amount, router_.spread(hubs.first, hubs.second).links, way);
  }
  std::map<NodePair, double> shares;
  const std::vector<double> solved = std::move(balance).solve(allowed);
  for (const auto& [hubs, amount] : between_hubs) shares.emplace(hubs, solved[shares.size()]);

  Detours detours;
  for (const auto& [ends, amount] : traffic) {
    const NodePair hubs = hubs_of(ends);
    const auto share = shares.find(hubs);
    if (share == shares.end() || share->second < slack - 1) continue;
    std::map<int, double> sums;
    const auto add = [&](const std::vector<LinkShare>& links, double weight) {
      for (const LinkShare& step : links) sums[step.link] += weight * step.share;
    };
    add(router_.spread(ends.first, hubs.first).links, 1);
    add(router_.spread(hubs.first, hubs.second).links, 1 - share->second);
    add(detour_routes.at(hubs), share->second);
    add(router_.spread(hubs.second, ends.second).links, 1);
    detours.emplace(ends, listed(sums));
  }
  return detours;
}

bool DetourPlanner::is_waypoint(int node, NodePair ends) {
  const auto [from, to] = ends;
  if (node == from || node == to) return false;
  const std::optional<int> there = router_.hops(from, node);
  const std::optional<int> onward = router_.hops(node, to);
  if (!there || !onward) return false;
  // The path to the waypoint must not pass the destination, nor the path from it the source.
  const int direct = router_.hops(from, to).value_or(0);
  if (*there == direct + router_.hops(to, node).value_or(*there) ||
      *onward == router_.hops(node, from).value_or(*onward) + direct)
    return false;
  Duration latency = router_.spread(from, node).latency;
  latency += router_.spread(node, to).latency;
  return latency <= router_.spread(from, to).latency + max_added_latency;
}

std::vector<LinkShare> DetourPlanner::detour(NodePair ends, int max_count) {
  const auto [from, to] = ends;
  const int group = graph_.nodes[from].group;
  const std::vector<int>& hubs = group == graph_.nodes[to].group ? hubs_of_group_.at(group) : hubs_;
  const int count = std::min(max_count, length(hubs));
  // Samples one hub from each of `count` equal ranges, at a different offset in each, because equal
  // offsets in a dragonfly's groups are reached through the same router.
  const int range = length(hubs) / count;
  const int start = from + 2 * to;
  std::map<int, double> sums;
  double total = 0;
  for (int sample = 0; sample < count; ++sample) {
    const int node = hubs[(start + sample * length(hubs) / count + sample % range) % length(hubs)];
    if (!is_waypoint(node, ends)) continue;
    std::vector<LinkShare> links = router_.spread(from, node).links;
    std::ranges::copy(router_.spread(node, to).links, std::back_inserter(links));
    double resistance = 0;
    for (const auto& [link, share] : links) resistance += share * share / graph_.edges[link].rate;
    for (const auto& [link, share] : links) sums[link] += share / resistance;
    total += 1 / resistance;
  }
  for (auto& [link, share] : sums) share /= total;
  return listed(sums);
}

}  // namespace stepcast
