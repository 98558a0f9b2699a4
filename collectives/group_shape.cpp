#include "collectives/group_shape.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <unordered_map>

namespace stepcast {

std::size_t GroupShape::Hash::operator()(const GroupShape& shape) const {
  std::size_t seed = 0;
  for (const Footprint& footprint : shape.footprints) {
    boost::hash_combine(seed, footprint.positions);
    boost::hash_combine(seed, footprint.domains);
  }
  return seed;
}

namespace {

/// Sorts the members by domain and position, with the domains in the order of their first ranks.
std::vector<Rank> by_domain(std::vector<Rank> members, const Topology& topology) {
  std::unordered_map<int, int> order;
  for (const Rank member : members) order.try_emplace(topology.domain_of(member), length(order));
  std::ranges::sort(members, {}, [&](Rank member) {
    return std::pair(order.at(topology.domain_of(member)), topology.position_of(member));
  });
  return members;
}

PlacedGroup place_in_order(const std::vector<Rank>& members, const Topology& topology) {
  PlacedGroup group;
  std::vector<Footprint>& footprints = group.shape.footprints;
  std::vector<int> positions;
  const Fabric& fabric = topology.fabric();
  for (auto member = members.begin(); member != members.end();) {
    const int domain = topology.domain_of(*member);
    const int first_device = domain * fabric.domain_size;
    positions.clear();
    for (; member != members.end(); ++member) {
      const int position = fabric.device_of(*member) - first_device;
      if (position < 0 || position >= fabric.domain_size) break;
      positions.push_back(position);
    }
    auto same = std::ranges::find(footprints, positions, &Footprint::positions);
    if (same == footprints.end() || members.size() == 2) {
      same = footprints.insert(footprints.end(), {positions, 0});
    }
    ++same->domains;
    group.domains.push_back({domain, static_cast<int>(same - footprints.begin()), first_device});
  }
  group.shape.ranks = length(members);
  group.shape.domains = length(group.domains);
  return group;
}

}  // namespace

PlacedGroup place_group(const std::vector<Rank>& members, const Topology& topology) {
  if (members.size() <= 2) return place_in_order(members, topology);
  // Some orders of the axes interleave a group's stages, or the parts of a re-factored axis.
  if (!std::ranges::is_sorted(members)) {
    std::vector<Rank> ascending = members;
    std::ranges::sort(ascending);
    return place_group(ascending, topology);
  }
  if (topology.fabric().placement.empty()) return place_in_order(members, topology);
  return place_in_order(by_domain(members, topology), topology);
}

}  // namespace stepcast
