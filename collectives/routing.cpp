#include "collectives/routing.h"

#include <algorithm>

#include "collectives/crossings.h"

namespace stepcast {

RoutedPhase route_phase(const PlanPhase& phase, const PlacedGroup& group,
                        const Topology& topology) {
  RoutedPhase routed{&phase};
  routed.needs.reserve(group.domains.size() * phase.busy.front().size());
  const bool is_sound = topology.fabric().slow_ports.empty();
  for (const PlacedGroup::Domain& domain : group.domains) {
    const std::vector<LinkShare>& busy = phase.busy[domain.footprint];
    for (int place = 0; place < length(busy); ++place) {
      const auto [link, share] = busy[place];
      routed.needs.push_back({topology.link_number(domain.index, link),
                              is_sound ? share : share / topology.health(domain.index, link),
                              phase.carried[domain.footprint][place]});
    }
  }
  if (topology.fabric().switches && group.shape.domains > 1 && phase.crossing.hops > 0) {
    LinkTally tally(topology);
    routed.detour = tally_crossings(phase, group, topology, tally);
    routed.longer_routes = tally.choose_detours(phase, group);
    tally.move_into(routed.needs, phase);
  }
  // Sums in another order must not make a link look a little fuller than its equals.
  constexpr double noise = 0x1p-32;
  for (LinkNeed& need : routed.needs) {
    if (need.share > 1)
      routed.stretch = std::max(routed.stretch, std::round(need.share / noise) * noise);
  }
  if (routed.stretch == 1) return routed;
  for (LinkNeed& need : routed.needs) need.share /= routed.stretch;
  return routed;
}

Duration routed_time(const Plan& plan, const PlacedGroup& group, const Topology& topology,
                     Bytes bytes) {
  if (!topology.fabric().switches && topology.fabric().slow_ports.empty()) return plan.time(bytes);
  Duration total;
  for (const PlanPhase& phase : plan.phases) {
    const RoutedPhase routed = route_phase(phase, group, topology);
    total +=
        routed.waiting_time(bytes) + from_seconds(phase.transfer_seconds(bytes) * routed.stretch);
  }
  return total;
}

}  // namespace stepcast
