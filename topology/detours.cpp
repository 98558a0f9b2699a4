#include "topology/detours.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

namespace stepcast {
namespace {

/// Routers weigh a few detours, not all. The more pairs there are, the fewer each needs for an even
/// load.
constexpr int most_waypoints = 32;
constexpr int most_waypoints_in_all = 1 << 15;
/// A router takes a detour once its queue is longer than the detour's extra way, so that way costs
/// no time. But no queue is longer than about this.
constexpr Duration most_added_latency{10'000'000};
constexpr std::int64_t most_remembered_detours = 1 << 23;
/// For rounding errors.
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
           const std::vector<LinkShare>& around) {
    pairs_.push_back({loads_of(direct, amount), loads_of(around, amount), around.empty() ? 0 : .5});
  }

  /// In the order of `add`.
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
    std::vector<LinkShare> around;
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
      for (const auto& [link, load] : pair.around) sums[link] += load * scale * pair.share;
    }
    return sums;
  }

  /// A step towards the least sum of the loads' eighth powers, in which the fullest links weigh the
  /// most. All pairs move at once, so those that are alike stay alike.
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
      if (pair.around.empty()) continue;
      const double around = pair.share * std::pow(cost(pair.direct) / cost(pair.around), 1.0 / 8);
      pair.share = around / (around + 1 - pair.share);
    }
  }

  /// Each load is linear in a factor on all the shares, so the fullest is convex in it: bisects for
  /// where that first is allowed, or stops falling.
  [[nodiscard]] double best_scale(double most, double allowed) const {
    const std::vector<double> without = loads(0);
    const std::vector<double> with = loads(1);
    double low = 0;
    double high = most;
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
    const bool hangs = length(own) == 2 && own[0] == own[1] && length(ends[own[0]]) > 2;
    hub_of_.push_back(hangs ? own[0] : node);
    if (hangs) continue;
    hubs_.push_back(node);
    hubs_of_group_[graph.nodes[node].group].push_back(node);
  }
  for (const int node : graph.node_of_device) ++devices_on_[hub_of_[node]];
}

double DetourPlanner::crowding(const std::vector<int>& devices) const {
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
  if (const auto known = known_.find(key); known != known_.end()) return known->second;
  auto detours = std::make_shared<const Detours>(find(traffic, allowed));
  remembered_links_ += length(traffic);
  for (const auto& [ends, links] : *detours) remembered_links_ += length(links);
  if (remembered_links_ <= most_remembered_detours) known_.emplace(std::move(key), detours);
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

  const int waypoints = std::clamp(most_waypoints_in_all / length(between_hubs), 1, most_waypoints);
  DetourShares balance(graph_);
  Detours ways_around;
  for (const auto& [hubs, amount] : between_hubs) {
    const std::vector<LinkShare>& way = ways_around[hubs] = around(hubs, waypoints);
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
    add(ways_around.at(hubs), share->second);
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
  // The way there must not pass the end, nor the way on the start.
  const int direct = router_.hops(from, to).value_or(0);
  if (*there == direct + router_.hops(to, node).value_or(*there) ||
      *onward == router_.hops(node, from).value_or(*onward) + direct)
    return false;
  Duration latency = router_.spread(from, node).latency;
  latency += router_.spread(node, to).latency;
  return latency <= router_.spread(from, to).latency + most_added_latency;
}

std::vector<LinkShare> DetourPlanner::around(NodePair ends, int most) {
  const auto [from, to] = ends;
  const int group = graph_.nodes[from].group;
  const std::vector<int>& hubs = group == graph_.nodes[to].group ? hubs_of_group_.at(group) : hubs_;
  const int count = std::min(most, length(hubs));
  // One from each of so many equal stretches, and from another place in each: like places of a
  // dragonfly's groups are reached through one router.
  const int stretch = length(hubs) / count;
  const int start = from + 2 * to;
  std::map<int, double> sums;
  double total = 0;
  for (int sample = 0; sample < count; ++sample) {
    const int node =
        hubs[(start + sample * length(hubs) / count + sample % stretch) % length(hubs)];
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
