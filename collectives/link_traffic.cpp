#include "collectives/link_traffic.h"

#include "topology/router.h"

namespace stepcast {

void LinkTraffic::use_nic(int device, NicDirection direction, double amount) {
  const int size = topology_.fabric().domain_size;
  topology_.for_each_nic_link(device % size, direction,
                              [&](LocalLink link) { add(device / size, link, amount); });
}

void LinkTraffic::forward(int sender, int forwarder, double amount) {
  const int size = topology_.fabric().domain_size;
  use_nic(sender, NicDirection::egress, -amount);
  add(sender / size, topology_.port_of(sender % size)[0], amount);
  add(sender / size, topology_.port_of(forwarder % size)[1], amount);
  use_nic(forwarder, NicDirection::egress, amount);
}

std::pair<int, int> LinkTraffic::reach_switches(int from, int to, double amount) {
  const SwitchGraph& graph = *topology_.fabric().switches;
  const int forwarder = graph.forwarder(from, to);
  if (forwarder != from) forward(from, forwarder, amount);
  return {graph.node_of_device[forwarder], graph.node_of_device[to]};
}

Duration LinkTraffic::spread(std::pair<int, int> nodes, double amount) {
  const Route& route = topology_.router().spread(nodes.first, nodes.second);
  if (topology_.router().detours() != nullptr) {
    unrouted_[nodes] += amount;
  } else {
    add_route(route.links, amount);
  }
  return route.latency;
}

Duration LinkTraffic::send(int from, int to, double amount) {
  const std::pair<int, int> nodes = reach_switches(from, to, amount);
  const std::optional<std::uint64_t>& seed = topology_.fabric().ecmp_seed;
  if (!seed) return spread(nodes, amount);
  const Route& route =
      topology_.router().hashed(nodes.first, nodes.second, mix(mix(*seed, from), to));
  add_route(route.links, amount);
  return route.latency;
}

void LinkTraffic::add_route(const std::vector<LinkShare>& links, double amount) {
  for (const LinkShare& step : links) volumes_[step.link] += amount * step.share;
}

std::shared_ptr<const Detours> LinkTraffic::choose_detours(const PlanPhase& phase,
                                                           const PlacedGroup& group) {
  DetourPlanner* planner = topology_.router().detours();
  if (planner == nullptr) return {};
  const Fabric& fabric = topology_.fabric();
  std::vector<int> devices;
  for (int domain = 0; domain < length(group.domains); ++domain) {
    for (int member = 0; member < group.members(domain); ++member)
      devices.push_back(group.device(domain, member));
  }
  // The other devices on the group's switches run similar groups at the same time, so this group
  // has only its share of each link.
  const double allowed = phase.wire_seconds_per_byte * fabric.scale_out.bandwidth.per_second /
                         planner->congestion(devices);
  return detours_ = planner->plan(unrouted_, allowed);
}

void LinkTraffic::move_into(std::vector<LinkDemand>& demands, const PlanPhase& phase) {
  for (const auto& [nodes, amount] : unrouted_) {
    add_route(detours_ && detours_->contains(nodes)
                  ? detours_->at(nodes)
                  : topology_.router().spread(nodes.first, nodes.second).links,
              amount);
  }
  unrouted_.clear();
  const auto share_of = [&](int link, double amount) {
    return amount / topology_.bandwidth(link).per_second / phase.wire_seconds_per_byte;
  };
  for (LinkDemand& demand : demands) {
    const auto more = volumes_.extract(demand.link);
    if (!more) continue;
    demand.share += share_of(demand.link, more.mapped());
    demand.volume += more.mapped();
  }
  for (const auto& [link, amount] : volumes_)
    demands.push_back({link, share_of(link, amount), amount});
  volumes_.clear();
  // A NIC whose traffic is all forwarded keeps only a rounding error.
  constexpr double rounding = 1e-12;
  std::erase_if(demands, [&](const LinkDemand& demand) {
    return demand.share <= 0 ||
           (demand.link >= topology_.switch_links() && demand.volume < rounding);
  });
}

}  // namespace stepcast
