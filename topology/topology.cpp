#include "topology/topology.h"

#include <fmt/format.h>

#include <algorithm>

#include "topology/grid.h"
#include "topology/router.h"

namespace stepcast {

Topology::Topology(const Fabric& fabric) : fabric_(fabric) {
  const int npus = fabric.domain_size;
  if (fabric.wiring >= Wiring::mesh)
    lattice_.emplace(fabric.shape, fabric.wiring == Wiring::torus, fabric.wraps_every);
  if (fabric.wiring == Wiring::ring && npus > 2) lattice_.emplace(std::vector{npus}, true);
  if (fabric.switches) {
    router_ = std::make_unique<Router>(*fabric.switches);
    switch_links_ = length(fabric.switches->edges);
  }
  for (int npu = 0; npu < npus; ++npu) add_links_of(npu);
}

Topology::Topology(const Grid& grid)
    : fabric_{grid.mesh().ranks()}, links_(grid.links()), grid_(std::make_unique<Grid>(grid)) {}

Topology::~Topology() = default;

void Topology::add_links_of(int npu) {
  const int npus = fabric_.domain_size;
  const Bandwidth scale_up = fabric_.scale_up.bandwidth;
  int ports = 0;
  const auto connect = [&](int from, int to, Bandwidth bandwidth) {
    links_.push_back({bandwidth, npu, ports++, from, to});
  };
  connect(npu, scale_out_switch(), fabric_.scale_out.bandwidth);
  connect(scale_out_switch(), npu, fabric_.scale_out.bandwidth);
  if (fabric_.wiring == Wiring::switched) {
    connect(npu, scale_up_switch(), scale_up);
    connect(scale_up_switch(), npu, scale_up);
  } else if (lattice_) {
    // A port at the edge of a mesh leads back to its own NPU, and is never used.
    for (int port = 0; port < lattice_->ports(); ++port)
      connect(npu, lattice_->neighbour(npu, port).value_or(npu),
              scale_up * (1.0 / lattice_->ports()));
  } else {
    for (int ahead = 1; ahead < npus; ++ahead)
      connect(npu, (npu + ahead) % npus, scale_up * (1.0 / (npus - 1)));
  }
}

int Topology::link_count(int ranks) const {
  const int last = fabric_.placement.empty() ? ranks - 1 : std::ranges::max(fabric_.placement);
  return link_number(last / fabric_.domain_size + 1, 0);
}

double Topology::health(int domain, LocalLink link) const {
  double worst = 1;
  if (fabric_.slow_ports.empty()) return worst;
  for (const int end : {links_[link].from, links_[link].to}) {
    const auto slow = fabric_.slow_ports.find(domain * fabric_.domain_size + end);
    if (end >= fabric_.domain_size || slow == fabric_.slow_ports.end()) continue;
    worst = std::min(worst, is_nic(link) ? slow->second.scale_out : slow->second.scale_up);
  }
  return worst;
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
  const int ahead = (to - from + fabric_.domain_size) % fabric_.domain_size;
  return {{{port_of(from)[0] + ahead - 1, 1}}, fabric_.scale_up.latency};
}

}  // namespace stepcast
