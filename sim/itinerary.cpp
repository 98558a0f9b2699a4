#include "sim/itinerary.h"

#include <algorithm>
#include <utility>

#include "sim/work.h"

namespace stepcast {
namespace {

std::optional<Duration> time_without_rivals(const std::vector<Leg>& legs) {
  Duration end;
  for (const Leg& leg : legs) {
    if (length(leg.times) > 1) return std::nullopt;
    end += leg.latency;
    if (leg.times.empty() || leg.times.front() == Duration()) continue;
    end = Work(end, leg.times.front()).set_speed(end, speed_alone(leg.flows->front().loads));
  }
  return end;
}

}  // namespace

Leg::Leg(const FoldedPhase& phase, Bytes bytes)
    : latency(phase.planned->waiting_time(bytes) + phase.detour), size(bytes), flows(phase.flows) {
  const double seconds = phase.planned->transfer_seconds(bytes);
  times.reserve(flows->size());
  for (const FoldedFlow& flow : *flows) times.push_back(from_seconds(seconds * flow.length));
}

Itinerary::Itinerary(std::vector<Leg> its_legs)
    : legs(std::move(its_legs)), time_alone(time_without_rivals(legs)) {
  for (const Leg& leg : legs) {
    for (const FoldedFlow& flow : *leg.flows) {
      for (const Load& load : flow.loads) links.push_back(load.link);
    }
  }
  std::ranges::sort(links);
  links.erase(std::unique(links.begin(), links.end()), links.end());
  links.shrink_to_fit();
}

}  // namespace stepcast
