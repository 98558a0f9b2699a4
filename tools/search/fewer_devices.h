#pragma once

// The families that leave some of the cluster's devices unused, the most promising first. A number
// of devices is listed only when its turn comes.

#include <queue>

#include "tools/search/objective.h"
#include "tools/search/step_floors.h"

namespace stepcast {

struct LayoutFamily {
  Changes changes;
  int devices = 0;
  /// Among those on as many devices.
  int place = 0;
};

class FewerDevices {
 public:
  /// On at least `fewest`. Unless `bounded`, every family is taken to be promising.
  FewerDevices(const SearchSpace& space, int fewest, bool bounded);

  /// The next few whose scores may be `limit` or less. Empty once there are none. Those whose
  /// scores are above `cutoff` are forgotten.
  std::vector<LayoutFamily> take(double limit, double cutoff);
  void learn(const LayoutFamily& family, const std::vector<Candidate>& candidates) {
    floors_.learn(family.changes, candidates);
  }

 private:
  /// A bound on the score, and a number of devices or an index into `families_`.
  using Waiting = std::pair<double, int>;
  using Queue = std::priority_queue<Waiting, std::vector<Waiting>, std::greater<>>;

  void list_next_count(double cutoff);
  [[nodiscard]] double least_score(const LayoutFamily& family) const;

  const SearchSpace& space_;
  bool bounded_;
  StepFloors floors_;
  std::map<int, Objective> scores_;
  std::vector<LayoutFamily> families_;
  Queue counts_;
  Queue listed_;
};

}  // namespace stepcast
