#include "workload/plan/reshard_table.h"

#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/dijkstra_shortest_paths_no_color_map.hpp>
#include <boost/graph/visitors.hpp>

#include "workload/plan/op_strategy.h"

namespace stepcast {

struct ReshardTable::Paths {
  using StepGraph = boost::compressed_sparse_row_graph<>;
  using Edge = StepGraph::edge_descriptor;

  /// An edge's index is that of its step.
  StepGraph graph;
  std::vector<std::int64_t> weights;
  /// By start, once it has been asked for, and then by end: the last edge of the shortest path.
  std::vector<std::vector<std::optional<Edge>>> last_edges;

  const std::vector<std::optional<Edge>>& from(int start) {
    std::vector<std::optional<Edge>>& edges = last_edges[start];
    if (!edges.empty()) return edges;
    edges.resize(last_edges.size());
    boost::dijkstra_shortest_paths_no_color_map(
        graph, start,
        boost::weight_map(
            boost::make_iterator_property_map(weights.begin(), get(boost::edge_index, graph)))
            .visitor(boost::make_dijkstra_visitor(
                boost::record_edge_predecessors(edges.data(), boost::on_edge_relaxed()))));
    return edges;
  }
};

ReshardTable::ReshardTable(const Graph& graph, Tensor tensor, const ReshardCost& cost)
    : paths_(std::make_unique<Paths>()) {
  const Dims& dims = graph[tensor].dims;
  // Every placement can be reached from the one that is partial on all axes.
  Placement all_partial{.split = decltype(Placement::split)(dims.size()),
                        .partial = usable_axes(graph, dims)};
  std::ranges::sort(all_partial.partial);
  add(graph, tensor, all_partial);
  std::vector<std::pair<int, int>> ends;
  for (int from = 0; from < count(); ++from) {
    for (ReshardStep& step : steps_from(graph, dims, placements_[from])) {
      const int to = add(graph, tensor, step.result);
      const Bytes size = step.is_slice ? sizes_[to] : std::max(sizes_[from], sizes_[to]);
      const Duration time = cost(step, size);
      legs_.push_back({std::move(step), size, time});
      ends.emplace_back(from, to);
      // The 1 breaks ties in favour of fewer steps.
      paths_->weights.push_back(time.count() + 1);
    }
  }
  paths_->graph = {boost::edges_are_sorted, ends.begin(), ends.end(), placements_.size()};
  paths_->last_edges.resize(placements_.size());
}

ReshardTable::~ReshardTable() = default;

int ReshardTable::add(const Graph& graph, Tensor tensor, const Placement& placement) {
  const auto [entry, is_new] = numbers_.try_emplace(placement, count());
  if (!is_new) return entry->second;
  std::int64_t bytes = graph.local_bytes(tensor).count();
  for (const AxisList& axes : placement.split) bytes /= graph.mesh.size(axes);
  placements_.push_back(placement);
  sizes_.emplace_back(bytes);
  return entry->second;
}

std::optional<std::vector<const ReshardTable::Leg*>> ReshardTable::route(int from, int to) {
  const auto& last_edges = paths_->from(from);
  std::vector<const Leg*> legs;
  for (; to != from; to = static_cast<int>(source(*last_edges[to], paths_->graph))) {
    if (!last_edges[to]) return std::nullopt;
    legs.push_back(&legs_[get(boost::edge_index, paths_->graph, *last_edges[to])]);
  }
  std::ranges::reverse(legs);
  return legs;
}

}  // namespace stepcast
