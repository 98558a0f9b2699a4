#pragma once

#include "sim/outcome.h"
#include "sim/timed_collective.h"

namespace stepcast {

/// Measures the bytes and the congested time of each class of links.
class LinkMeter {
 public:
  explicit LinkMeter(int links) : states_(links), uses_(links) {}

  void count_bytes(const TimedPhase& phase);
  /// A flow has a speed of 0 before it begins and after it ends.
  void change_speed(const FoldedFlow& flow, Fraction from, Fraction to, Duration now);

  [[nodiscard]] const std::vector<LinkUse>& uses() const { return uses_; }

 private:
  /// As shares of the link's capacity: what its flows use, and what they would use without a limit.
  struct State {
    double load = 0;
    double demand = 0;
    Duration since;
  };

  std::vector<State> states_;
  std::vector<LinkUse> uses_;
};

}  // namespace stepcast
