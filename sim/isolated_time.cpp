#include "sim/isolated_time.h"

#include "collectives/flows.h"
#include "collectives/routing.h"
#include "sim/engine/network.h"

namespace stepcast {

Duration isolated_time(const Plan& plan, const PlacedGroup& group, const Topology& topology,
                       Bytes bytes) {
  if (!topology.fabric().has_flows) return routed_time(plan, group, topology, bytes);
  std::vector<TimedPhase> phases;
  int links = 0;
  for (const PlanPhase& phase : plan.phases) {
    const SplitPhase split = split_phase(phase, group, topology);
    auto flows = std::make_shared<std::vector<FoldedFlow>>();
    for (const Flow& flow : split.flows) {
      FoldedFlow& single = flows->emplace_back(FoldedFlow{.length = flow.length});
      for (const LinkDemand& demand : flow.demands) {
        single.loads.push_back({demand.link, to_fraction(demand.share)});
        links = std::max(links, demand.link + 1);
      }
    }
    phases.emplace_back(FoldedPhase{&phase, split.switch_latency, std::move(flows)}, bytes);
  }

  EventQueue events(1);
  Network network(events, links, 1, false);
  Duration now;
  const TimedCollective collective(std::move(phases));
  network.start(0, collective, now);
  do {
    network.update_speeds(now);
    now = events.next_time();
  } while (!network.advance(events.pop(now), now));
  return now;
}

}  // namespace stepcast
