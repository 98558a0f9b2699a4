#include "tools/partition/cuts/cut_graph.h"

#include <algorithm>
#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/strong_components.hpp>
#include <cmath>
#include <map>
#include <numeric>

#include "core/lists.h"

namespace stepcast::partition {
namespace {

using Lists = std::vector<std::vector<int>>;

/// By node: the length of the longest path to it.
std::vector<int> depths_of(const Lists& successors, const Lists& predecessors) {
  std::vector<int> depths(successors.size());
  std::vector<int> waits;
  std::vector<int> ready;
  for (const std::vector<int>& before : predecessors) {
    if (before.empty()) ready.push_back(length(waits));
    waits.push_back(length(before));
  }
  while (!ready.empty()) {
    const int node = ready.back();
    ready.pop_back();
    for (const int next : successors[node]) {
      depths[next] = std::max(depths[next], depths[node] + 1);
      if (--waits[next] == 0) ready.push_back(next);
    }
  }
  return depths;
}

/// Each node's place in an order that keeps branches together: depth first from the sinks, the
/// shallowest sink and the deepest input first.
std::vector<int> places_in_order(const Lists& successors) {
  Lists predecessors(successors.size());
  std::vector<int> stack;
  for (int node = 0; node < length(successors); ++node) {
    for (const int next : successors[node]) predecessors[next].push_back(node);
    if (successors[node].empty()) stack.push_back(node);
  }
  const std::vector<int> depths = depths_of(successors, predecessors);
  std::ranges::sort(stack, std::greater(), [&](int node) { return std::pair(depths[node], node); });
  for (std::vector<int>& before : predecessors)
    std::ranges::sort(before, {}, [&](int node) { return std::pair(depths[node], -node); });

  std::vector<int> places(successors.size(), -1);
  for (int next = 0; !stack.empty();) {
    std::vector<int>& before = predecessors[stack.back()];
    if (before.empty()) {
      places[stack.back()] = next++;
      stack.pop_back();
      continue;
    }
    if (places[before.back()] < 0) stack.push_back(before.back());
    before.pop_back();
  }
  return places;
}

/// Nets with the same pins become one, and a net inside one node is dropped.
void add_nets(const CutGraph& fine, CutGraph& coarse) {
  std::map<std::vector<int>, int> known;
  for (const CutGraph::Net& net : fine.nets) {
    const int source = coarse.node_of[net.pins.front()];
    std::vector<int> pins;
    for (const int pin : net.pins) {
      if (coarse.node_of[pin] != source) pins.push_back(coarse.node_of[pin]);
    }
    if (pins.empty()) continue;
    sort_unique(pins);
    pins.insert(pins.begin(), source);
    const auto [entry, is_new] = known.try_emplace(pins, length(coarse.nets));
    if (is_new) {
      for (const int pin : pins) coarse.nodes[pin].nets.push_back(entry->second);
      coarse.nets.push_back({pins});
    }
    coarse.nets[entry->second].cost += net.cost;
    coarse.nets[entry->second].bytes += net.bytes;
  }
}

/// By operator: the first operator of its colour.
std::vector<int> colour_leaders(const OperatorGraph& graph) {
  std::map<int, int> first;
  std::vector<int> leaders;
  for (const ProfiledOp& op : graph.ops) {
    const int own = length(leaders);
    leaders.push_back(
        op.colour == ProfiledOp::no_colour ? own : first.try_emplace(op.colour, own).first->second);
  }
  return leaders;
}

void add_order(const OperatorGraph& graph, const std::vector<int>& leaders, CutGraph& fine) {
  std::vector<bool> has_forward(graph.ops.size());
  for (int op = 0; op < length(graph.ops); ++op) {
    if (!graph.ops[op].is_backward) has_forward[leaders[op]] = true;
  }
  for (const ProfiledTensor& tensor : graph.tensors) {
    const int from = tensor.source;
    for (const int to : tensor.readers) {
      if (graph.ops[from].is_backward != graph.ops[to].is_backward) continue;
      if (!graph.ops[from].is_backward) {
        fine.nodes[from].successors.push_back(to);
      } else if (!has_forward[leaders[from]] || !has_forward[leaders[to]]) {
        fine.nodes[to].successors.push_back(from);
      }
    }
  }
}

std::vector<int> inseparable_groups(const CutGraph& fine, const std::vector<int>& leaders) {
  boost::adjacency_list<> colours(leaders.size());
  for (int op = 0; op < length(leaders); ++op) {
    for (const int next : fine.nodes[op].successors)
      boost::add_edge(leaders[op], leaders[next], colours);
  }
  std::vector<int> components(leaders.size());
  boost::strong_components(colours, components.data());
  // Groups are numbered by their first operators, so that ties are broken in the file's order.
  std::map<int, int> first;
  std::vector<int> groups;
  groups.reserve(leaders.size());
  for (const int leader : leaders)
    groups.push_back(first.try_emplace(components[leader], length(groups)).first->second);
  return groups;
}

}  // namespace

Load CutGraph::total_time() const {
  return std::accumulate(nodes.begin(), nodes.end(), Load{0},
                         [](Load sum, const Node& node) { return sum + node.time; });
}

Lists CutGraph::predecessors() const {
  Lists all(nodes.size());
  for (int node = 0; node < length(nodes); ++node) {
    for (const int next : nodes[node].successors) all[next].push_back(node);
  }
  return all;
}

Cut CutGraph::expand(const Cut& cut) const {
  Cut finer;
  if (cut.empty()) return finer;
  for (const int node : node_of) finer.push_back(cut[node]);
  return finer;
}

void PartAccumulator::change(int node, int sign) {
  const CutGraph::Node& own = graph_.nodes[node];
  sums_.time += sign * own.time;
  sums_.resident += sign * own.resident;
  sums_.saved += sign * own.saved;
  sums_.nodes += sign;
  for (const int index : own.nets) {
    const CutGraph::Net& net = graph_.nets[index];
    Pins& pins = pins_[index];
    const auto count_net = [&](int times) {
      if (pins.inside == 0 || pins.inside == length(net.pins)) return;
      sums_.transfers += times * net.cost;
      if (!pins.has_source) sums_.received += times * net.bytes;
    };
    count_net(-1);
    pins.inside += sign;
    if (net.pins.front() == node) pins.has_source = sign > 0;
    count_net(1);
  }
}

std::vector<PartSums> sum_parts(const CutGraph& graph, const Cut& cut) {
  Lists members(std::ranges::max(cut) + 1);
  for (int node = 0; node < length(cut); ++node) members[cut[node]].push_back(node);
  PartAccumulator accumulator(graph);
  std::vector<PartSums> sums;
  for (const std::vector<int>& part : members) {
    for (const int node : part) accumulator.add(node);
    sums.push_back(accumulator.sums());
    for (const int node : part) accumulator.remove(node);
  }
  return sums;
}

Load heaviest_load(const CutGraph& graph, const Cut& cut) {
  return std::ranges::max(sum_parts(graph, cut), {}, &PartSums::load).load();
}

CutGraph contract(const CutGraph& graph, const std::vector<int>& group_of) {
  std::vector<int> numbers(group_of.size(), -1);
  int count = 0;
  for (const int group : group_of) {
    if (numbers[group] < 0) numbers[group] = count++;
  }
  Lists successors(count);
  for (int node = 0; node < length(group_of); ++node) {
    for (const int next : graph.nodes[node].successors) {
      if (group_of[next] != group_of[node])
        successors[numbers[group_of[node]]].push_back(numbers[group_of[next]]);
    }
  }
  for (std::vector<int>& after : successors) sort_unique(after);
  const std::vector<int> places = places_in_order(successors);

  CutGraph coarse{std::vector<CutGraph::Node>(count)};
  for (int group = 0; group < count; ++group) {
    for (const int next : successors[group])
      coarse.nodes[places[group]].successors.push_back(places[next]);
  }
  for (int node = 0; node < length(group_of); ++node) {
    CutGraph::Node& sum =
        coarse.nodes[coarse.node_of.emplace_back(places[numbers[group_of[node]]])];
    sum.time += graph.nodes[node].time;
    sum.resident += graph.nodes[node].resident;
    sum.saved += graph.nodes[node].saved;
  }
  add_nets(graph, coarse);
  return coarse;
}

CutGraph make_cut_graph(const OperatorGraph& graph, const CutCosts& costs) {
  // Sizes are whole bytes, so that adding and removing them leaves no rounding error.
  const auto part_of = [&](Bytes bytes) {
    return static_cast<double>(bytes.scaled(costs.share).count());
  };
  CutGraph fine;
  // Adding durations checks for overflow, so if this total is safe no sum of loads can overflow
  // later.
  Duration all;
  for (const ProfiledOp& op : graph.ops) {
    const Duration time = op.forward * (costs.recomputes && graph.trains ? 2 : 1) + op.backward;
    all += time;
    fine.nodes.push_back({time.count(), static_cast<double>(op.resident.total().count()),
                          graph.trains ? part_of(op.saved) : 0});
  }
  for (const ProfiledTensor& tensor : graph.tensors) {
    const Duration cost = costs.takes_stated_costs && tensor.stated_cost
                              ? *tensor.stated_cost
                              : tensor.bytes * (tensor.has_gradient ? 2 : 1) / costs.bandwidth;
    all += cost * 2;
    CutGraph::Net& net = fine.nets.emplace_back(CutGraph::Net{
        tensor.readers, cost.count(), graph.memory_is_static ? 0 : part_of(tensor.bytes)});
    net.pins.insert(net.pins.begin(), tensor.source);
  }
  const std::vector<int> leaders = colour_leaders(graph);
  add_order(graph, leaders, fine);
  return contract(fine, inseparable_groups(fine, leaders));
}

}  // namespace stepcast::partition
