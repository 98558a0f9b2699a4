#include "sim/itinerary.h"

#include <algorithm>
#include <utility>

#include "core/lists.h"

namespace stepcast {
namespace {

std::optional<Duration> time_without_rivals(const std::vector<Leg>& legs) {
  Duration end;
  for (const Leg& leg : legs) {
    if (length(leg.times) > 1) return std::nullopt;
    end = leg.move_alone(end + leg.latency).second;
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

std::pair<Work, Duration> Leg::move_alone(Duration began) const {
  if (times.empty() || times.front() == Duration()) return {Work(), began};
  Work work(began, times.front());
  const Duration end = work.set_speed(began, speed_alone(flows->front().loads));
  return {work, end};
}

Itinerary::Itinerary(std::vector<Leg> its_legs)
    : legs(std::move(its_legs)), time_alone(time_without_rivals(legs)) {
  for (const Leg& leg : legs) {
    for (const FoldedFlow& flow : *leg.flows) {
      for (const Load& load : flow.loads) links.push_back(load.link);
    }
  }
  sort_unique(links);
  links.shrink_to_fit();
}

}  // namespace stepcast
