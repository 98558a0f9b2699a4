#include "tools/traces/chakra/rank_graph.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <queue>

#include "core/lists.h"
#include "tools/traces/chakra/groups.h"
#include "tools/traces/chakra/recording.h"

namespace stepcast::chakra {
namespace {

/// The group along the involved dimensions. Its id is negative, so no file's group has it.
std::int64_t implied_group(const Node& node, Rank rank, World& world) {
  std::vector<Mesh::NamedSize> axes;
  AxisList involved;
  std::int64_t mask = 0;
  for (Axis axis = 0; axis < length(world.dimensions); ++axis) {
    axes.push_back({"", world.dimensions[axis]});
    const bool counts = axis >= length(node.involved_dims) || node.involved_dims[axis];
    if (counts) involved.insert(involved.begin(), axis);
    mask = 2 * mask + (counts ? 1 : 0);
  }
  if (involved.empty()) {
    throw InputError(fmt::format("{} has an involved_dim that names none of the machine's {}.",
                                 describe(node), describe_dimensions(world)));
  }
  const Mesh mesh(std::move(axes));
  Rank first = rank;
  for (const Axis axis : involved) first = mesh.moved(first, axis, 0);
  const std::int64_t id = -1 - (mask * world.ranks + first);
  if (!world.groups.contains(id)) world.groups[id] = mesh.group(first, involved);
  return id;
}

Endpoint group_of(const Node& node, Rank rank, World& world) {
  const auto group = world.groups.find(node.group);
  if (node.group == 0) {
    const bool is_defined = group != world.groups.end() && !group->second.empty();
    if (is_defined && group->second.back() >= world.ranks) {
      throw InputError(
          fmt::format("{} names group 0, which here is all {} ranks, but is defined as {} of them, "
                      "up to rank {}. "
                      "Is a trace missing?",
                      describe(node), world.ranks, group->second.size(), group->second.back()));
    }
    if (!is_defined || !node.names_group || length(group->second) == world.ranks)
      return {NodeKind::collective, implied_group(node, rank, world)};
  }
  if (group == world.groups.end()) {
    throw InputError(
        fmt::format("{} names group {}, which nothing defines. Give the group file with "
                    "--comm-group-configuration.",
                    describe(node), node.group));
  }
  std::vector<Rank>& members = group->second;
  if (members.empty()) {
    members.resize(world.ranks);
    std::iota(members.begin(), members.end(), 0);
  }
  if (members.back() >= world.ranks) {
    throw InputError(fmt::format(
        "{} names group {}, which holds rank {}, but there are only {} ranks. Is a trace missing?",
        describe(node), node.group, members.back(), world.ranks));
  }
  if (!std::ranges::binary_search(members, rank))
    throw InputError(fmt::format("{} names group {}, which rank {} is not in.", describe(node),
                                 node.group, rank));
  return {NodeKind::collective, node.group};
}

std::optional<Endpoint> endpoint_of(const Node& node, Rank rank, World& world) {
  const NodeWork& work = node.work;
  // On the CPU, it is only the call that launches the real one.
  if (work.kind < NodeKind::send || work.on_cpu) return std::nullopt;
  if (world.is_single_rank && world.ranks == 1) return std::nullopt;
  const auto require = [&](bool present, const char* attribute) {
    if (!present) throw InputError(fmt::format("{} has no {}.", describe(node), attribute));
  };
  require(work.comm_size || work.comm_type == CommType::barrier, "comm_size");
  if (work.kind == NodeKind::collective) require(work.comm_type.has_value(), "comm_type");
  if (work.kind != NodeKind::collective && node.own_rank.value_or(rank) != rank) {
    throw InputError(fmt::format(
        "{} has {} {}, but this is rank {}. Are the files in order?", describe(node),
        work.kind == NodeKind::send ? "comm_src" : "comm_dst", node.own_rank.value_or(rank), rank));
  }
  if (work.kind == NodeKind::collective || (world.uses_attributes && work.attributes.has("ring")))
    return group_of(node, rank, world);
  require(node.peer.has_value(), work.kind == NodeKind::send ? "comm_dst" : "comm_src");
  const std::int64_t peer = node.peer.value_or(rank);
  if (peer == rank) {
    throw InputError(
        fmt::format("{} has its own rank, {}, at its other end. A message needs two ranks.",
                    describe(node), rank));
  }
  if (peer >= world.ranks) {
    throw InputError(fmt::format(
        "{} has rank {} at its other end, but this is rank {} of {}. Is a trace missing?",
        describe(node), peer, rank, world.ranks));
  }
  // Ordered streams pair their messages by order.
  if (world.uses_attributes) return Endpoint{work.kind, peer, work.attributes.whole("channel")};
  return Endpoint{work.kind, peer, node.tag, work.comm_size.value_or(0)};
}

std::vector<int> parents_of(const Node& node, const std::vector<const Node*>& nodes,
                            bool follows_control) {
  std::vector<int> parents;
  for (const auto* ids : {&node.data_deps, &node.ctrl_deps}) {
    if (ids == &node.ctrl_deps && !follows_control) continue;
    for (const std::uint64_t id : *ids) {
      const auto parent = std::ranges::lower_bound(nodes, id, {}, &Node::id);
      if (parent == nodes.end() || (*parent)->id != id) {
        throw InputError(
            fmt::format("{} depends on node {}, which is not in the file. Is it truncated?",
                        describe(node), id));
      }
      parents.push_back(static_cast<int>(parent - nodes.begin()));
    }
  }
  sort_unique(parents);
  return parents;
}

/// A node with `unmet` parents has a parent that has some too, so following them leads to a cycle.
void check_acyclic(const RankGraph& graph, const std::vector<int>& unmet) {
  const auto stuck = std::ranges::find_if(unmet, [](int count) { return count > 0; });
  if (stuck == unmet.end()) return;
  std::vector<int> visited_at(unmet.size());
  for (int node = static_cast<int>(stuck - unmet.begin()), steps = 1;; ++steps) {
    visited_at[node] = steps;
    const int parent =
        *std::ranges::find_if(graph.parents[node], [&](int each) { return unmet[each] > 0; });
    if (parent == node)
      throw InputError(describe(*graph.nodes[node]) + " depends on itself: a cycle.");
    if (visited_at[parent] > 0) {
      throw InputError(
          fmt::format("{} depends on {}, which in turn depends on it: a cycle of {} nodes.",
                      describe(*graph.nodes[node]), describe(*graph.nodes[parent]),
                      steps - visited_at[parent] + 1));
    }
    node = parent;
  }
}

/// A topological order that prefers the lowest index. With `calls_last`, communication comes only
/// when nothing else is ready, so that other nodes' ids don't change its order.
std::vector<int> in_order(const RankGraph& graph, bool calls_last) {
  std::vector<std::vector<int>> children(graph.nodes.size());
  std::vector<int> unmet(graph.nodes.size());
  using Entry = std::pair<bool, int>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> ready;
  const auto make_ready = [&](int place) {
    ready.emplace(calls_last && graph.slots[place] >= 0, place);
  };
  for (int place = 0; place < length(unmet); ++place) {
    for (const int parent : graph.parents[place]) children[parent].push_back(place);
    unmet[place] = length(graph.parents[place]);
    if (unmet[place] == 0) make_ready(place);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top().second);
    ready.pop();
    for (const int child : children[order.back()]) {
      if (--unmet[child] == 0) make_ready(child);
    }
  }
  check_acyclic(graph, unmet);
  return order;
}

/// A group that no node uses still shows how large the job was.
void define_groups(const Node& node, World& world) {
  if (node.definitions.empty() || world.is_single_rank) return;
  Groups defined;
  add_group_definitions(node.definitions, defined);
  for (auto& [id, members] : defined) {
    if (members.empty()) {
      world.groups.try_emplace(id);
      continue;
    }
    if (members.back() >= world.ranks) {
      throw InputError(fmt::format(
          "{} defines group {} with rank {}, but there are only {} traces: rank {} has none.",
          describe(node), id, members.back(), world.ranks, world.ranks));
    }
    world.groups[id] = std::move(members);
  }
}

}  // namespace

RankGraph link_nodes(const Trace& trace, Rank rank, World& world) {
  RankGraph graph;
  for (const Node& node : trace.nodes) {
    graph.nodes.push_back(&node);
    define_groups(node, world);
  }
  std::ranges::sort(graph.nodes, {}, &Node::id);
  if (const auto twice = std::ranges::adjacent_find(graph.nodes, {}, &Node::id);
      twice != graph.nodes.end())
    throw InputError(
        fmt::format("{} and {} have the same id.", describe(**twice), describe(*twice[1])));

  std::map<Endpoint, int> slots;
  for (const Node* node : graph.nodes) {
    // In a recording, a control edge means "was called by", and is no order.
    graph.parents.push_back(parents_of(*node, graph.nodes, !trace.is_recorded));
    const std::optional<Endpoint> endpoint = endpoint_of(*node, rank, world);
    graph.slots.push_back(endpoint ? slots.try_emplace(*endpoint, length(slots)).first->second
                                   : -1);
    if (endpoint && slots.size() > graph.endpoints.size()) graph.endpoints.push_back(*endpoint);
  }
  if (trace.is_recorded) add_device_order(graph, in_order(graph, false));
  return graph;
}

std::vector<Endpoint> endpoints_at(const RankGraph& graph,
                                   const std::vector<std::vector<int>>& calls, Rank rank,
                                   World& world) {
  std::vector<Endpoint> endpoints;
  endpoints.reserve(calls.size());
  for (const std::vector<int>& places : calls)
    endpoints.push_back(
        endpoint_of(*graph.nodes[places.front()], rank, world).value_or(Endpoint()));
  return endpoints;
}

void order_calls(RankGraph& graph) {
  graph.calls.assign(graph.endpoints.size(), {});
  for (const int place : in_order(graph, true)) {
    if (graph.slots[place] >= 0) graph.calls[graph.slots[place]].push_back(place);
  }
}

std::string describe_dimensions(const World& world) {
  const char* meaning =
      length(world.dimensions) == 1 ? " (all ranks)" : " (within a scale-up domain, then across)";
  return fmt::format("dimensions, {}{}", fmt::join(world.dimensions, " x "),
                     world.is_cluster ? meaning : "");
}

}  // namespace stepcast::chakra
