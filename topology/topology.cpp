#include "topology/topology.h"

#include <fmt/format.h>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/breadth_first_search.hpp>
#include <map>

#include "topology/grid.h"
#include "topology/router.h"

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
  if (fabric.wiring >= Wiring::mesh) lattice_.emplace(fabric.shape, fabric.wiring == Wiring::torus);
  if (fabric.switches) {
    router_ = std::make_unique<Router>(*fabric.switches);
    switch_links_ = length(fabric.switches->edges);
  }
  for (int npu = 0; npu < npus; ++npu) {
    connect(npu, scale_out_switch(), fabric.scale_out.bandwidth);
    connect(scale_out_switch(), npu, fabric.scale_out.bandwidth);
    if (fabric.wiring == Wiring::switched) {
      connect(npu, scale_up_switch(), scale_up);
      connect(scale_up_switch(), npu, scale_up);
    } else if (lattice_) {
      connect_to_neighbours(npu);
    } else if (fabric.wiring == Wiring::ring && npus > 2) {
      connect(npu, (npu + 1) % npus, scale_up * 0.5);
      connect(npu, (npu + npus - 1) % npus, scale_up * 0.5);
    } else {
      for (int ahead = 1; ahead < npus; ++ahead) {
        connect(npu, (npu + ahead) % npus, scale_up * (1.0 / (npus - 1)));
      }
    }
  }
  if (fabric.wiring != Wiring::switched && !lattice_) graph_->count_hops(npus);
}

Topology::Topology(const Grid& grid)
    : fabric_{grid.mesh().ranks()}, links_(grid.links()), grid_(std::make_unique<Grid>(grid)) {}

Topology::~Topology() = default;

void Topology::connect(int from, int to, Bandwidth bandwidth) {
  const int npu = from < fabric_.domain_size ? from : to;
  boost::add_edge(from, to, length(links_), graph_->graph);
  links_.push_back({bandwidth, npu, graph_->ports_used[npu]++, from, to});
}

// A port at an edge leads back to its own NPU, and is never used.
void Topology::connect_to_neighbours(int npu) {
  const Bandwidth bandwidth = fabric_.scale_up.bandwidth * (1.0 / lattice_->ports());
  for (int port = 0; port < lattice_->ports(); ++port)
    links_.push_back({bandwidth, npu, 2 + port, npu, lattice_->neighbour(npu, port).value_or(npu)});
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

std::array<LocalLink, 2> Topology::port_of(int position) const {
  return {position * ports_per_npu() + 2, position * ports_per_npu() + 3};
}

int Topology::link_count(int ranks) const {
  const int last = fabric_.placement.empty() ? ranks - 1 : std::ranges::max(fabric_.placement);
  return link_number(last / fabric_.domain_size + 1, 0);
}

double Topology::health(int domain, LocalLink link) const {
  double least = 1;
  if (fabric_.slow_ports.empty()) return least;
  for (const int end : {links_[link].from, links_[link].to}) {
    const auto slow = fabric_.slow_ports.find(domain * fabric_.domain_size + end);
    if (end >= fabric_.domain_size || slow == fabric_.slow_ports.end()) continue;
    least = std::min(least, is_nic(link) ? slow->second.scale_out : slow->second.scale_up);
  }
  return least;
}

Bandwidth Topology::bandwidth(int number) const {
  if (number < switch_links_)
    return fabric_.scale_out.bandwidth * fabric_.switches->edges[number].rate;
  const LocalLink local = (number - switch_links_) % length(links_);
  return links_[local].bandwidth * health((number - switch_links_) / length(links_), local);
}

NamedLink Topology::describe(int number) const {
  const SwitchGraph* switches = fabric_.switches.get();
  if (number < switch_links_) {
    const SwitchGraph::Edge& edge = switches->edges[number];
    return {switches->nodes[edge.from].name, switches->nodes[edge.to].name, edge.tier, edge.cables,
            bandwidth(number)};
  }
  const int domain = (number - switch_links_) / length(links_);
  const LocalLink local = (number - switch_links_) % length(links_);
  const Link& link = links_[local];
  const int first = domain * fabric_.domain_size;
  const auto name = [&](int end) -> std::string {
    if (end == scale_up_switch()) return fmt::format("domain{}", domain);
    if (end != scale_out_switch()) return fmt::format("device{}", first + end);
    return switches != nullptr ? switches->nodes[switches->node_of_device[first + link.npu]].name
                               : "fabric0";
  };
  return {name(link.from), name(link.to), is_nic(local) ? LinkTier::nic : LinkTier::scale_up, 1,
          bandwidth(number)};
}

Route Topology::route(int from, int to) const {
  if (grid_) return grid_->route(from, to);
  if (fabric_.wiring == Wiring::switched)
    return {{{port_of(from)[0], 1}, {port_of(to)[1], 1}}, fabric_.scale_up.latency};
  if (lattice_) {
    Route route = lattice_->route(from, to, fabric_.scale_up.latency);
    // Each NPU's two NIC links come before its ports.
    for (LinkShare& step : route.links) step.link += 2 * (step.link / lattice_->ports() + 1);
    return route;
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
