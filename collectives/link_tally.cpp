#include "collectives/link_tally.h"

#include "topology/router.h"

namespace stepcast {

void LinkTally::leave(int device, double amount) {
  const int size = topology_.fabric().domain_size;
  add(device / size, topology_.nic_out(device % size), amount);
  if (topology_.fabric().nic_behind_port)
    add(device / size, topology_.port_of(device % size)[0], amount);
}

void LinkTally::enter(int device, double amount) {
  const int size = topology_.fabric().domain_size;
  add(device / size, topology_.nic_in(device % size), amount);
  if (topology_.fabric().nic_behind_port)
    add(device / size, topology_.port_of(device % size)[1], amount);
}

void LinkTally::forward(int sender, int forwarder, double amount) {
  const int size = topology_.fabric().domain_size;
  leave(sender, -amount);
  add(sender / size, topology_.port_of(sender % size)[0], amount);
  add(sender / size, topology_.port_of(forwarder % size)[1], amount);
  leave(forwarder, amount);
}

std::pair<int, int> LinkTally::reach_switches(int from, int to, double amount) {
  const SwitchGraph& graph = *topology_.fabric().switches;
  const int forwarder = graph.forwarder(from, to);
  if (forwarder != from) forward(from, forwarder, amount);
  return {graph.node_of_device[forwarder], graph.node_of_device[to]};
}

Duration LinkTally::spread(std::pair<int, int> nodes, double amount) {
  const Route& route = topology_.router().spread(nodes.first, nodes.second);
  if (topology_.router().detours() != nullptr) {
    unrouted_[nodes] += amount;
  } else {
    follow(route.links, amount);
  }
  return route.latency;
}

Duration LinkTally::send(int from, int to, double amount) {
  const std::pair<int, int> nodes = reach_switches(from, to, amount);
  const std::optional<std::uint64_t>& seed = topology_.fabric().ecmp_seed;
  if (!seed) return spread(nodes, amount);
  const Route& route =
      topology_.router().hashed(nodes.first, nodes.second, mix(mix(*seed, from), to));
  follow(route.links, amount);
  return route.latency;
}

void LinkTally::follow(const std::vector<LinkShare>& links, double amount) {
  for (const LinkShare& step : links) carried_[step.link] += amount * step.share;
}

std::shared_ptr<const Detours> LinkTally::choose_detours(const PlanPhase& phase,
                                                         const PlacedGroup& group) {
  DetourPlanner* planner = topology_.router().detours();
  if (planner == nullptr) return {};
  const Fabric& fabric = topology_.fabric();
  std::vector<int> devices;
  for (int place = 0; place < length(group.domains); ++place) {
    for (const int position : group.positions(place))
      devices.push_back(group.domains[place].index * fabric.domain_size + position);
  }
  // The other devices on the group's switches run like groups at the same time, so it has only its
  // share of each link.
  const double allowed = phase.wire_seconds_per_byte * fabric.scale_out.bandwidth.per_second /
                         planner->crowding(devices);
  return detours_ = planner->plan(unrouted_, allowed);
}

void LinkTally::move_into(std::vector<LinkNeed>& needs, const PlanPhase& phase) {
  for (const auto& [nodes, amount] : unrouted_) {
    follow(detours_ && detours_->contains(nodes)
               ? detours_->at(nodes)
               : topology_.router().spread(nodes.first, nodes.second).links,
           amount);
  }
  unrouted_.clear();
  const auto share_of = [&](int link, double amount) {
    return amount / topology_.bandwidth(link).per_second / phase.wire_seconds_per_byte;
  };
  for (LinkNeed& need : needs) {
    const auto more = carried_.extract(need.link);
    if (!more) continue;
    need.share += share_of(need.link, more.mapped());
    need.carried += more.mapped();
  }
  for (const auto& [link, amount] : carried_)
    needs.push_back({link, share_of(link, amount), amount});
  carried_.clear();
  // A NIC whose traffic is all forwarded keeps only a rounding error.
  constexpr double rounding = 1e-12;
  std::erase_if(needs, [&](const LinkNeed& need) {
    return need.share <= 0 || (need.link >= topology_.switch_links() && need.carried < rounding);
  });
}

}  // namespace stepcast
