#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "collectives/plan.h"
#include "sim/progress.h"

namespace stepcast {

/// A class of symmetric flows, which always have the same speed.
struct FoldedFlow {
  /// The load on one link of each class that they use, summed over all the flows that cross it.
  std::vector<LinkLoad> loads;
  /// For the link statistics: the traffic on each of those links, as a multiple of the collective's
  /// size.
  std::vector<double> volume;
  /// Its time at full speed, as a multiple of the planned transfer time.
  double length = 1;
};

/// One phase on one class of groups, for any size.
struct FoldedPhase {
  const PlanPhase* planned = nullptr;
  Duration switch_latency;
  std::shared_ptr<const std::vector<FoldedFlow>> flows;
};

/// One phase of one call. Its flows begin after the latency, and it ends with the last of them.
struct TimedPhase {
  TimedPhase(const FoldedPhase& phase, Bytes bytes);

  /// For a phase with at most one flow, and the links to itself: that flow's progress, and its end.
  [[nodiscard]] std::pair<Progress, Duration> run_isolated(Duration began) const;

  Duration latency;
  Bytes size;
  std::shared_ptr<const std::vector<FoldedFlow>> flows;
  /// Each flow's time at full speed.
  std::vector<Duration> times;
};

/// All the phases of one call.
struct TimedCollective {
  explicit TimedCollective(std::vector<TimedPhase> timed_phases);

  std::vector<TimedPhase> phases;
  /// The links that any phase loads, each once.
  std::vector<int> links;
  /// Its time with those links to itself. Absent if a phase has several flows, which slow each
  /// other.
  std::optional<Duration> isolated_time;
};

}  // namespace stepcast
