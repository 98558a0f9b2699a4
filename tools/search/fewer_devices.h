#pragma once

// The families that leave some of the cluster's devices unused, by ascending bound. There are many
// times as many as on all devices, so those of a number of devices are listed only when needed.

#include <queue>

#include "tools/search/candidate.h"

namespace stepcast {

/// Integers with their bounds, the lowest bound first.
using BoundQueue = std::priority_queue<std::pair<double, int>, std::vector<std::pair<double, int>>,
                                       std::greater<>>;

struct LayoutFamily {
  Changes changes;
  int devices = 0;
  /// Its index among the families on the same number of devices.
  int place = 0;
};

class FewerDevices {
 public:
  /// Covers `min_devices` and above. Unless `bounded`, every family's bound is 0.
  FewerDevices(const SearchSpace& space, StateBound& state, int min_devices, bool bounded);

  /// Returns the next few families whose bounds are at most `limit`, if there are any. Families
  /// whose bounds are above `cutoff` are dropped for good.
  std::vector<LayoutFamily> take(double limit, double cutoff);
  /// Tightens the bounds of the family's series.
  void add_lowered(const LayoutFamily& family, const std::vector<Candidate>& candidates);

 private:
  void list_next_count(double cutoff);
  [[nodiscard]] double score_bound(const LayoutFamily& family) const;

  const SearchSpace& space_;
  bool bounded_;
  FamilyBounds bounds_;
  std::map<int, Objective> scores_;
  std::vector<LayoutFamily> families_;
  /// Numbers of devices that aren't listed yet, and indices into `families_`.
  BoundQueue counts_;
  BoundQueue listed_;
};

}  // namespace stepcast
