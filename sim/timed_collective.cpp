#include "sim/timed_collective.h"

#include <algorithm>
#include <utility>

#include "core/lists.h"

namespace stepcast {
namespace {

std::optional<Duration> time_without_contention(const std::vector<TimedPhase>& phases) {
  Duration end;
  for (const TimedPhase& phase : phases) {
    if (length(phase.times) > 1) return std::nullopt;
    end = phase.run_isolated(end + phase.latency).second;
  }
  return end;
}

}  // namespace

TimedPhase::TimedPhase(const FoldedPhase& phase, Bytes bytes)
    : latency(phase.planned->waiting_time(bytes) + phase.switch_latency),
      size(bytes),
      flows(phase.flows) {
  const double seconds = phase.planned->transfer_seconds(bytes);
  times.reserve(flows->size());
  for (const FoldedFlow& flow : *flows) times.push_back(from_seconds(seconds * flow.length));
}

std::pair<Progress, Duration> TimedPhase::run_isolated(Duration began) const {
  if (times.empty() || times.front() == Duration()) return {Progress(), began};
  Progress work(began, times.front());
  const Duration end = work.set_speed(began, isolated_speed(flows->front().loads));
  return {work, end};
}

TimedCollective::TimedCollective(std::vector<TimedPhase> timed_phases)
    : isolated_time(time_without_contention(timed_phases)), phases(std::move(timed_phases)) {
  for (const TimedPhase& phase : phases) {
    for (const FoldedFlow& flow : *phase.flows) {
      for (const LinkLoad& load : flow.loads) links.push_back(load.link);
    }
  }
  sort_unique(links);
  links.shrink_to_fit();
}

}  // namespace stepcast
