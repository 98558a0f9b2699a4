#include "tools/partition/cuts/clustering.h"

#include <algorithm>
#include <bitset>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

namespace stepcast::partition {
namespace {

/// No cluster grows beyond this many times the mean, as under Parmesan's `max_time_coeff`.
constexpr double max_cluster_ratio = 1.5;

/// Disjoint sets of nodes with their sums. Each is identified by one of its nodes.
class Groups {
 public:
  explicit Groups(const CutGraph& graph) : graph_(graph), into_(graph.nodes.size()) {
    std::iota(into_.begin(), into_.end(), 0);
    for (const CutGraph::Node& node : graph.nodes) {
      times_.push_back(node.time);
      bytes_.push_back(node.resident + node.saved);
    }
  }

  [[nodiscard]] Load time(int one, int other) const { return times_[one] + times_[other]; }
  [[nodiscard]] double bytes(int one, int other) const { return bytes_[one] + bytes_[other]; }
  [[nodiscard]] int count() const { return length(into_) - joins_; }

  void join(int kept, int gone) {
    into_[gone] = kept;
    times_[kept] += times_[gone];
    bytes_[kept] += bytes_[gone];
    ++joins_;
  }

  CutGraph contracted() && {
    for (int& group : into_) {
      while (into_[group] != group) group = into_[group];
    }
    return contract(graph_, into_);
  }

 private:
  const CutGraph& graph_;
  std::vector<int> into_;
  std::vector<Load> times_;
  std::vector<double> bytes_;
  int joins_ = 0;
};

/// Makes `second`, a contraction of `first`, refer to the graph that `first` was made from.
CutGraph compose(const CutGraph& first, CutGraph second) {
  second.node_of = first.expand(second.node_of);
  return second;
}

class Clustering {
 public:
  explicit Clustering(const CutGraph& graph)
      : groups_(graph), later_(graph.nodes.size()), earlier_(graph.nodes.size()) {
    std::map<std::pair<int, int>, double> costs;
    for (const CutGraph::Net& net : graph.nets) {
      for (const int pin : net.pins)
        costs[std::minmax(net.pins.front(), pin)] += static_cast<double>(net.cost);
    }
    for (int node = length(later_) - 1; node >= 0; --node) {
      for (const int next : graph.nodes[node].successors) {
        edges_.push_back({node, next, costs[{node, next}]});
        (later_[node] |= later_[next]).set(next);
      }
    }
    for (const Edge& edge : std::views::reverse(edges_))
      (earlier_[edge.to] |= earlier_[edge.from]).set(edge.from);
  }

  CutGraph run(int count, double traffic_weight, double max_time, double memory) && {
    while (groups_.count() > count) {
      const Edge* best = nullptr;
      double best_score = std::numeric_limits<double>::infinity();
      for (const Edge& edge : edges_) {
        const auto time = static_cast<double>(groups_.time(edge.from, edge.to));
        const double score = time - traffic_weight * edge.cost;
        if (score >= best_score || time > max_time || groups_.bytes(edge.from, edge.to) > memory ||
            (later_[edge.from] & earlier_[edge.to]).any())
          continue;
        best_score = score;
        best = &edge;
      }
      if (best == nullptr) break;
      join(best->from, best->to);
    }
    return std::move(groups_).contracted();
  }

 private:
  using NodeSet = std::bitset<max_clustered_nodes>;
  struct Edge {
    int from = 0;
    int to = 0;
    double cost = 0;
  };

  void join(int kept, int gone) {
    groups_.join(kept, gone);
    const NodeSet later = (later_[kept] | later_[gone]).reset(gone);
    const NodeSet earlier = (earlier_[kept] | earlier_[gone]).reset(kept);
    for (int node = 0; node < length(later_); ++node) {
      if (earlier[node]) (later_[node] |= later).set(kept).reset(gone);
      if (later[node]) (earlier_[node] |= earlier).set(kept).reset(gone);
    }
    later_[kept] = later;
    earlier_[kept] = earlier;

    // The new edges' costs, by their other ends. No node is both before and after the pair.
    std::map<int, double> costs;
    std::erase_if(edges_, [&](const Edge& edge) {
      const bool leaves = edge.from == kept || edge.from == gone;
      const bool enters = edge.to == kept || edge.to == gone;
      if (leaves != enters) costs[leaves ? edge.to : edge.from] += edge.cost;
      return leaves || enters;
    });
    for (const auto& [other, cost] : costs)
      edges_.push_back(later[other] ? Edge{kept, other, cost} : Edge{other, kept, cost});
  }

  Groups groups_;
  std::vector<Edge> edges_;
  /// By group: its descendants, and its ancestors.
  std::vector<NodeSet> later_;
  std::vector<NodeSet> earlier_;
};

/// By node: those that it is ordered with, that it reads, and that read it.
std::vector<std::set<int>> neighbours_of(const CutGraph& graph) {
  std::vector<std::set<int>> neighbours(graph.nodes.size());
  const auto link = [&](int one, int other) {
    neighbours[one].insert(other);
    neighbours[other].insert(one);
  };
  for (int node = 0; node < length(graph.nodes); ++node) {
    for (const int next : graph.nodes[node].successors) link(node, next);
  }
  for (const CutGraph::Net& net : graph.nets) {
    for (int pin = 1; pin < length(net.pins); ++pin) link(net.pins.front(), net.pins[pin]);
  }
  return neighbours;
}

}  // namespace

CutGraph cluster(const CutGraph& graph, int count, double traffic_weight, double memory) {
  CutGraph coarse = join_runs(graph, std::max(count, max_clustered_nodes), memory);
  if (length(coarse.nodes) <= max_clustered_nodes) {
    const double max_time = max_cluster_ratio * static_cast<double>(graph.total_time()) / count;
    coarse = compose(coarse, Clustering(coarse).run(count, traffic_weight, max_time, memory));
  }
  // Parallel branches are not adjacent, so a wide graph may still have too many.
  return compose(coarse, join_runs(coarse, count, memory));
}

CutGraph join_runs(const CutGraph& graph, int count, double memory) {
  const int nodes = length(graph.nodes);
  Groups groups(graph);
  // A run is identified by its first node, and a pair of runs by the second run.
  std::vector<int> before(nodes + 1);
  std::vector<int> next(nodes);
  std::iota(before.begin(), before.end(), -1);
  std::iota(next.begin(), next.end(), 1);
  std::set<std::pair<Load, int>> pairs;
  const auto is_pair = [&](int run) { return run > 0 && run < nodes; };
  const auto key = [&](int run) { return std::pair(groups.time(before[run], run), run); };
  for (int run = 1; run < nodes && nodes > count; ++run) pairs.insert(key(run));
  while (groups.count() > count && !pairs.empty()) {
    const int gone = pairs.extract(pairs.begin()).value().second;
    const int kept = before[gone];
    if (groups.bytes(kept, gone) > memory) continue;
    for (const int run : {kept, next[gone]}) {
      if (is_pair(run)) pairs.erase(key(run));
    }
    groups.join(kept, gone);
    before[next[kept] = next[gone]] = kept;
    for (const int run : {kept, next[gone]}) {
      if (is_pair(run)) pairs.insert(key(run));
    }
  }
  return std::move(groups).contracted();
}

CutGraph join_between_single_cuts(const CutGraph& graph) {
  std::vector<int> group_of;
  // For each earlier node whose output is still to be read: its last reader.
  std::multiset<int> open;
  for (int node = 0; node < length(graph.nodes); ++node) {
    group_of.push_back(length(open) > 1 ? group_of.back() : node);
    open.erase(node);
    const std::vector<int>& successors = graph.nodes[node].successors;
    if (!successors.empty()) open.insert(std::ranges::max(successors));
  }
  return contract(graph, group_of);
}

Simplified join_idle_leaves(const CutGraph& graph, const CutRules& rules) {
  PartSums whole;
  for (const CutGraph::Node& node : graph.nodes) {
    whole.resident += node.resident;
    whole.saved += node.saved;
  }
  for (const CutGraph::Net& net : graph.nets) whole.received += net.bytes;
  const auto fullest = std::ranges::max_element(rules.held) - rules.held.begin();
  const bool has_room = whole.fits(rules, static_cast<int>(fullest));

  Groups groups(graph);
  std::vector<std::set<int>> neighbours = neighbours_of(graph);
  bool keeps_optimum = true;
  const int min_parts = rules.at_most ? 1 : rules.parts;
  for (int start = 0; start < length(neighbours); ++start) {
    for (int node = start; length(neighbours[node]) == 1 && graph.nodes[node].time == 0;) {
      const int other = *neighbours[node].begin();
      if (groups.count() <= min_parts || groups.bytes(node, other) > rules.memory) break;
      // Its neighbour's part may have no room for it, or may start to receive what it reads.
      if (!has_room && (groups.bytes(node, node) > 0 || whole.received > 0)) keeps_optimum = false;
      groups.join(other, node);
      neighbours[node].clear();
      neighbours[other].erase(node);
      node = other;
    }
  }
  return {std::move(groups).contracted(), keeps_optimum};
}

}  // namespace stepcast::partition
