#include "topology/topology.h"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/breadth_first_search.hpp>
#include <map>

#include "topology/grid.h"

namespace stepcast {

/// Vertices are the NPUs by position, then the scale-out switch, then the scale-up switch.
struct Topology::LinkGraph {
  using Graph = boost::adjacency_list<boost::setS, boost::vecS, boost::directedS,
                                      boost::no_property, LocalLink>;
  explicit LinkGraph(int npus) : graph(npus + 2), ports_used(npus) {}

  Graph graph;
  std::vector<int> ports_used;
  /// Without a scale-up switch: hops[a][b] between NPUs.
  std::vector<std::vector<int>> hops;

  void count_hops(int npus) {
    for (int source = 0; source < npus; ++source) {
      std::vector<int> distances(boost::num_vertices(graph));
      // Switches start as visited, because scale-up traffic never leaves through a NIC.
      std::vector colours(boost::num_vertices(graph), boost::black_color);
      std::fill_n(colours.begin(), npus, boost::white_color);
      boost::queue<Graph::vertex_descriptor> queue;
      boost::breadth_first_visit(
          graph, source, queue,
          boost::make_bfs_visitor(boost::record_distances(distances.data(), boost::on_tree_edge())),
          colours.data());
      hops.push_back(std::move(distances));
    }
  }
};

Topology::Topology(const Fabric& fabric)
    : fabric_(fabric), graph_(std::make_unique<LinkGraph>(fabric.domain_size)) {
  const int npus = fabric.domain_size;
  const Bandwidth scale_up = fabric.scale_up.bandwidth;
  for (int npu = 0; npu < npus; ++npu) {
    connect(npu, scale_out_switch(), fabric.scale_out.bandwidth);
    connect(scale_out_switch(), npu, fabric.scale_out.bandwidth);
    if (fabric.wiring == Wiring::switched) {
      connect(npu, scale_up_switch(), scale_up);
      connect(scale_up_switch(), npu, scale_up);
    } else if (fabric.wiring == Wiring::ring && npus > 2) {
      connect(npu, (npu + 1) % npus, scale_up * 0.5);
      connect(npu, (npu + npus - 1) % npus, scale_up * 0.5);
    } else {
      for (int ahead = 1; ahead < npus; ++ahead) {
        connect(npu, (npu + ahead) % npus, scale_up * (1.0 / (npus - 1)));
      }
    }
  }
  if (fabric.wiring != Wiring::switched) graph_->count_hops(npus);
}

Topology::Topology(const Grid& grid)
    : fabric_{grid.mesh().ranks()}, links_(grid.links()), grid_(std::make_unique<Grid>(grid)) {}

Topology::~Topology() = default;

void Topology::connect(int from, int to, Bandwidth bandwidth) {
  const int npu = from < fabric_.domain_size ? from : to;
  boost::add_edge(from, to, length(links_), graph_->graph);
  links_.push_back({bandwidth, npu, graph_->ports_used[npu]++});
}

LocalLink Topology::link_between(int from, int to) const {
  return graph_->graph[boost::edge(from, to, graph_->graph).first];
}

LocalLink Topology::nic_out(int position) const {
  return link_between(position, scale_out_switch());
}

LocalLink Topology::nic_in(int position) const {
  return link_between(scale_out_switch(), position);
}

Route Topology::route(int from, int to) const {
  if (grid_) return grid_->route(from, to);
  if (fabric_.wiring == Wiring::switched) {
    return {{{link_between(from, scale_up_switch()), 1}, {link_between(scale_up_switch(), to), 1}},
            fabric_.scale_up.latency};
  }
  const std::vector<int>& hops_left = graph_->hops[to];
  Route route{{}, fabric_.scale_up.latency * hops_left[from]};
  std::map<int, double> front{{from, 1.0}};
  for (int left = hops_left[from] - 1; left >= 0; --left) {
    std::map<int, double> next_front;
    for (const auto& [npu, share] : front) {
      std::vector<int> closer;
      for (const auto vertex : boost::make_iterator_range(adjacent_vertices(npu, graph_->graph))) {
        const int next = static_cast<int>(vertex);
        if (next < fabric_.domain_size && hops_left[next] == left) closer.push_back(next);
      }
      for (const int next : closer) {
        route.links.push_back({link_between(npu, next), share / length(closer)});
        next_front[next] += share / length(closer);
      }
    }
    front = std::move(next_front);
  }
  return route;
}

}  // namespace stepcast
