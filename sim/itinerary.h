#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "collectives/plan.h"
#include "sim/work.h"

namespace stepcast {

/// A class of flows, which always have the same speed.
struct FoldedFlow {
  /// On classes of links. Each counts all the flows of the class that cross one such link.
  std::vector<Load> loads;
  /// For the accounts: what one link of each of those classes carries, as a multiple of the size.
  std::vector<double> carried;
  /// How many times as long as the planned transfer it takes at full speed.
  double length = 1;
};

/// One phase on one class of groups, for any size.
struct FoldedPhase {
  const PlanPhase* planned = nullptr;
  Duration detour;
  std::shared_ptr<const std::vector<FoldedFlow>> flows;
};

/// One phase of one call. Its flows begin after the latency, and it ends with the last.
struct Leg {
  Leg(const FoldedPhase& phase, Bytes bytes);

  /// The work of its only flow, if it has one, and when that ends with the links to itself.
  [[nodiscard]] std::pair<Work, Duration> move_alone(Duration began) const;

  Duration latency;
  Bytes size;
  std::shared_ptr<const std::vector<FoldedFlow>> flows;
  /// By flow, at full speed.
  std::vector<Duration> times;
};

/// All the legs of one call.
struct Itinerary {
  explicit Itinerary(std::vector<Leg> its_legs);

  std::vector<Leg> legs;
  /// That any of them loads, each once.
  std::vector<int> links;
  /// With those links to itself. Absent if a leg has several flows, which slow each other.
  std::optional<Duration> time_alone;
};

}  // namespace stepcast
