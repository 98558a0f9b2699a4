#include "collectives/routing.h"

#include <algorithm>

#include "collectives/scale_out_routing.h"

namespace stepcast {

RoutedPhase route_phase(const PlanPhase& phase, const PlacedGroup& group,
                        const Topology& topology) {
  RoutedPhase routed{&phase};
  routed.demands.reserve(group.domains.size() * phase.busy.front().size());
  const bool is_healthy = topology.fabric().slow_ports.empty();
  for (const PlacedGroup::Domain& domain : group.domains) {
    const std::vector<LinkShare>& busy = phase.busy[domain.footprint];
    for (int index = 0; index < length(busy); ++index) {
      const auto [link, share] = busy[index];
      routed.demands.push_back({topology.link_number(domain.index, link),
                                is_healthy ? share : share / topology.health(domain.index, link),
                                phase.volume[domain.footprint][index]});
    }
  }
  if (topology.fabric().switches && group.shape.domains > 1 && phase.scale_out.hops > 0) {
    LinkTraffic traffic(topology);
    routed.switch_latency = route_scale_out(phase, group, topology, traffic);
    routed.detours = traffic.choose_detours(phase, group);
    traffic.move_into(routed.demands, phase);
  }
  // Sums in another order must not make a link look a little fuller than its equals.
  constexpr double noise = 0x1p-32;
  for (LinkDemand& demand : routed.demands) {
    if (demand.share > 1)
      routed.slowdown = std::max(routed.slowdown, std::round(demand.share / noise) * noise);
  }
  if (routed.slowdown == 1) return routed;
  for (LinkDemand& demand : routed.demands) demand.share /= routed.slowdown;
  return routed;
}

Duration routed_time(const Plan& plan, const PlacedGroup& group, const Topology& topology,
                     Bytes bytes) {
  if (!topology.fabric().switches && topology.fabric().slow_ports.empty()) return plan.time(bytes);
  Duration total;
  for (const PlanPhase& phase : plan.phases) {
    const RoutedPhase routed = route_phase(phase, group, topology);
    total += phase.waiting_time(bytes) + routed.switch_latency +
             from_seconds(phase.transfer_seconds(bytes) * routed.slowdown);
  }
  return total;
}

}  // namespace stepcast
