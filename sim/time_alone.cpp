#include "sim/time_alone.h"

#include "collectives/flows.h"
#include "collectives/routing.h"
#include "sim/engine/network.h"

namespace stepcast {

Duration time_alone(const Plan& plan, const PlacedGroup& group, const Topology& topology,
                    Bytes bytes) {
  if (!topology.fabric().has_flows) return routed_time(plan, group, topology, bytes);
  std::vector<Leg> legs;
  int links = 0;
  for (const PlanPhase& phase : plan.phases) {
    const SplitPhase split = split_phase(phase, group, topology);
    auto flows = std::make_shared<std::vector<FoldedFlow>>();
    for (const Flow& flow : split.flows) {
      FoldedFlow& single = flows->emplace_back(FoldedFlow{.length = flow.length});
      for (const LinkNeed& need : flow.needs) {
        single.loads.push_back({need.link, to_fraction(need.share)});
        links = std::max(links, need.link + 1);
      }
    }
    legs.emplace_back(FoldedPhase{&phase, split.detour, std::move(flows)}, bytes);
  }

  Agenda agenda(1);
  Network network(agenda, links, 1, false);
  Duration now;
  const Itinerary itinerary(std::move(legs));
  network.start(0, itinerary, now);
  do {
    network.settle(now);
    now = agenda.next_time();
  } while (!network.advance(agenda.pop(now), now));
  return now;
}

}  // namespace stepcast
