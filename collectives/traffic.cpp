#include "collectives/traffic.h"

#include <algorithm>
#include <set>

namespace stepcast {

std::vector<int> extents_spanned(const Mesh& mesh, const std::vector<int>& nodes) {
  std::vector<int> sides;
  for (Axis axis = 0; axis < mesh.axis_count(); ++axis) {
    std::set<int> coordinates;
    for (const int node : nodes) coordinates.insert(mesh.coordinate(node, axis));
    sides.push_back(length(coordinates));
  }
  return sides;
}

Duration DomainTraffic::send(int from, int to, double amount) {
  if (from == to || amount == 0) return {};
  const Route route = topology_->route((*positions_)[from], (*positions_)[to]);
  for (const LinkShare& step : route.links) amounts_[step.link] += amount * step.share;
  return route.latency + hop_cost_;
}

Duration DomainTraffic::shift(double amount) {
  Duration longest;
  for (int member = 0; member < members(); ++member) {
    longest = std::max(longest, send(member, (member + 1) % members(), amount));
  }
  return longest;
}

Duration DomainTraffic::relay(double amount) {
  use_nic(positions_->front(), NicDirection::ingress, amount);
  use_nic(positions_->back(), NicDirection::egress, amount);
  Duration longest;
  for (int member = 1; member < members(); ++member)
    longest = std::max(longest, send(member - 1, member, amount));
  return longest;
}

Mesh DomainTraffic::subgrid() const {
  std::vector<Mesh::NamedSize> axes;
  for (const int side : extents_spanned(topology_->lattice()->mesh(), *positions_)) {
    if (side > 1) axes.push_back({"", side});
  }
  Mesh grid(std::move(axes));
  return grid.ranks() == members() ? grid : Mesh({{"", members()}});
}

// The data is cut into a part for each dimension, and each part starts in another one.
Duration DomainTraffic::send_on_lattice_rings(double amount) {
  const Mesh grid = subgrid();
  const double each_way = amount / grid.axis_count() / 2;
  double seconds = 0;
  for (Axis axis = 0; axis < grid.axis_count(); ++axis) {
    for (int member = 0; member < members(); ++member) {
      const int next =
          grid.moved(member, axis, (grid.coordinate(member, axis) + 1) % grid.size(axis));
      send(next, member, each_way);
      seconds += in_seconds(send(member, next, each_way)) * (grid.size(axis) - 1) / members();
    }
  }
  return from_seconds(seconds / (members() - 1));
}

// Routes follow the dimensions, so a line carries its members' data for whole planes.
Duration DomainTraffic::exchange_on_lattice(double amount) {
  const Mesh grid = subgrid();
  Duration total;
  for (Axis axis = 0; axis < grid.axis_count(); ++axis) {
    const double for_a_plane = amount * members() / grid.size(axis);
    Duration longest;
    for (int member = 0; member < members(); ++member) {
      for (int node = 0; node < grid.size(axis); ++node)
        longest = std::max(longest, send(member, grid.moved(member, axis, node), for_a_plane));
    }
    total += longest;
  }
  return total;
}

Duration DomainTraffic::send_on_rings(double amount) {
  if (members() == 1) return {};
  if (topology_->lattice() != nullptr) return send_on_lattice_rings(amount);
  const Wiring wiring = topology_->fabric().wiring;
  if (wiring == Wiring::full_mesh) return exchange(amount / (members() - 1));
  if (wiring == Wiring::switched) return shift(amount);
  for (int member = 0; member < members(); ++member) {
    send((member + 1) % members(), member, amount / 2);
  }
  return shift(amount / 2);
}

Duration DomainTraffic::exchange(double amount) {
  pair_volume_ += amount;
  if (topology_->lattice() != nullptr) return exchange_on_lattice(amount);
  // A switch port carries the same whoever is at the other end.
  if (topology_->fabric().wiring == Wiring::switched) return shift(amount * (members() - 1));
  Duration longest;
  for (int from = 0; from < members(); ++from) {
    for (int to = 0; to < members(); ++to) longest = std::max(longest, send(from, to, amount));
  }
  return longest;
}

Duration DomainTraffic::use_switch(double sent, double received) {
  for (const int position : *positions_) {
    amounts_[topology_->port_of(position)[0]] += sent;
    amounts_[topology_->port_of(position)[1]] += received;
  }
  return topology_->fabric().scale_up.latency + hop_cost_;
}

void DomainTraffic::use_nic(int position, NicDirection direction, double amount) {
  topology_->for_each_nic_link(position, direction,
                               [&](LocalLink link) { amounts_[link] += amount; });
}

void DomainTraffic::use_nics(NicDirection direction, double amount) {
  if (amount == 0) return;
  if (direction == NicDirection::egress) egress_ += amount;
  for (const int position : *positions_) use_nic(position, direction, amount);
}

void DomainTraffic::use_nics(double amount) {
  use_nics(NicDirection::egress, amount);
  use_nics(NicDirection::ingress, amount);
}

PlanPhase make_phase(const Topology& topology, const std::vector<DomainTraffic>& footprints,
                     Duration latency) {
  PlanPhase phase{.latency = latency};
  for (const DomainTraffic& traffic : footprints) {
    std::vector<LinkShare>& busy = phase.busy.emplace_back();
    std::vector<double>& volume = phase.volume.emplace_back();
    busy.reserve(traffic.amounts().size());
    volume.reserve(traffic.amounts().size());
    phase.egress.push_back(traffic.egress());
    phase.pair_volume.push_back(traffic.pair_volume());
    for (const auto& [link, amount] : traffic.amounts()) {
      const double speed = topology.is_nic(link) ? 1 : traffic.speed();
      const double seconds = amount / speed / topology.links()[link].bandwidth.per_second;
      volume.push_back(amount);
      busy.push_back({link, seconds});
      phase.seconds_per_byte = std::max(phase.seconds_per_byte, seconds);
    }
  }
  for (std::vector<LinkShare>& busy : phase.busy) {
    for (LinkShare& each : busy) each.share /= phase.seconds_per_byte;
  }
  phase.wire_seconds_per_byte = phase.seconds_per_byte;
  return phase;
}

}  // namespace stepcast
