#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "collectives/plan.h"
#include "core/small_vector.h"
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
  SmallVector<Duration, 1> times;
};

/// All the phases of one call.
struct TimedCollective {
  explicit TimedCollective(std::vector<TimedPhase> timed_phases);

  /// Its time with its links to itself. Absent if a phase has several flows, which slow each other.
  std::optional<Duration> isolated_time;
  /// The links that any phase loads, each once. Those of a send are held inline, since in a large
  /// cluster each pointer that an event follows is a cache miss.
  SmallVector<int, 8> links;
  std::vector<TimedPhase> phases;
};

}  // namespace stepcast
