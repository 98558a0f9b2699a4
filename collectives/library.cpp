#include "collectives/library.h"

#include <algorithm>
#include <cmath>

namespace stepcast {

CollectiveLibrary::Candidates CollectiveLibrary::plan_candidates(CollectiveKind kind,
                                                                 const GroupShape& group) const {
  std::vector<Algorithm> algorithms = algorithms_for(kind);
  if (const auto named = options_.algorithms.find(kind); named != options_.algorithms.end()) {
    require_algorithm(named->second, kind);
    algorithms = {named->second};
  }
  Candidates candidates;
  for (const Algorithm algorithm : algorithms) {
    Plan plan = plan_collective(algorithm, kind, group, topology_);
    if (!plan.phases.empty()) plan.phases.front().latency += options_.overhead;
    candidates.emplace_back(algorithm, std::move(plan));
  }
  return candidates;
}

CollectiveLibrary::Choice CollectiveLibrary::choose(CollectiveKind kind, const GroupShape& group,
                                                    Bytes bytes) {
  Candidates& candidates = plans_[group][kind];
  if (candidates.empty()) candidates = plan_candidates(kind, group);
  // Compared in seconds, because a poor candidate's time may be too long for a Duration.
  const auto fastest = std::ranges::min_element(candidates, {}, [&](const auto& candidate) {
    double seconds = 0;
    for (const PlanPhase& phase : candidate.second.phases) {
      seconds +=
          in_seconds(phase.latency) + phase.seconds_per_byte * static_cast<double>(bytes.count());
    }
    return std::round(seconds * picoseconds_per_second);
  });
  return {fastest->first, &fastest->second};
}

}  // namespace stepcast
