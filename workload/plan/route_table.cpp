#include "workload/plan/route_table.h"

#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/dijkstra_shortest_paths_no_color_map.hpp>

#include "workload/plan/op_strategy.h"

namespace stepcast {

struct RouteTable::Paths {
  static constexpr int unreached = -1;

  /// Notes the leg by which each placement was last improved.
  struct LastLegs : boost::default_dijkstra_visitor {
    std::vector<int>* legs = nullptr;

    template <class Edge, class Steps>
    void edge_relaxed(Edge edge, const Steps& steps) const {
      (*legs)[boost::target(edge, steps)] = static_cast<int>(get(boost::edge_index, steps, edge));
    }
  };

  /// By leg, in the order of their starts, so that a leg's number is its edge's.
  std::vector<std::pair<int, int>> ends;
  std::vector<std::int64_t> weights;
  boost::compressed_sparse_row_graph<> graph;
  /// By start, once it has been asked for, and then by end.
  std::vector<std::vector<int>> last_legs;

  const std::vector<int>& last_legs_from(int start) {
    std::vector<int>& legs = last_legs[start];
    if (!legs.empty()) return legs;
    legs.assign(last_legs.size(), unreached);
    boost::dijkstra_shortest_paths_no_color_map(
        graph, start,
        boost::weight_map(
            boost::make_iterator_property_map(weights.begin(), get(boost::edge_index, graph)))
            .visitor(LastLegs{{}, &legs}));
    return legs;
  }
};

RouteTable::RouteTable(const Graph& graph, Tensor tensor, const StepCost& cost)
    : paths_(std::make_unique<Paths>()) {
  const Dims& dims = graph[tensor].dims;
  // Every placement can be reached from the one that is partial on all axes.
  Placement all_partial{.split = std::vector<AxisList>(dims.size()),
                        .partial = usable_axes(graph, dims)};
  std::ranges::sort(all_partial.partial);
  add(graph, tensor, all_partial);
  for (int from = 0; from < count(); ++from) {
    for (ReshardStep& step : steps_from(graph, dims, placements_[from])) {
      const int to = add(graph, tensor, step.result);
      const Bytes size = step.is_slice ? sizes_[to] : std::max(sizes_[from], sizes_[to]);
      const Duration time = cost(step, size);
      legs_.push_back({std::move(step), size, time});
      paths_->ends.emplace_back(from, to);
      paths_->weights.push_back(time.count() + 1);
    }
  }
  paths_->graph = {boost::edges_are_sorted, paths_->ends.begin(), paths_->ends.end(),
                   placements_.size()};
  paths_->last_legs.resize(placements_.size());
}

RouteTable::~RouteTable() = default;

int RouteTable::add(const Graph& graph, Tensor tensor, const Placement& placement) {
  const auto [entry, is_new] = numbers_.try_emplace(placement, count());
  if (!is_new) return entry->second;
  std::int64_t bytes = graph.local_bytes(tensor).count();
  for (const AxisList& axes : placement.split) bytes /= graph.mesh.size(axes);
  placements_.push_back(placement);
  sizes_.emplace_back(bytes);
  return entry->second;
}

std::optional<std::vector<const RouteTable::Leg*>> RouteTable::route(int from, int to) {
  const std::vector<int>& last_legs = paths_->last_legs_from(from);
  std::vector<const Leg*> legs;
  for (; to != from; to = paths_->ends[last_legs[to]].first) {
    if (last_legs[to] == Paths::unreached) return std::nullopt;
    legs.push_back(&legs_[last_legs[to]]);
  }
  std::ranges::reverse(legs);
  return legs;
}

}  // namespace stepcast
