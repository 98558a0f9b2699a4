#pragma once

#include "sim/itinerary.h"
#include "sim/outcome.h"

namespace stepcast {

/// Keeps the accounts of each class of links.
class LinkMeter {
 public:
  explicit LinkMeter(int links) : states_(links), uses_(links) {}

  void count_bytes(const Leg& leg);
  /// A speed of 0 is a flow that hasn't begun, or has ended.
  void change_speed(const FoldedFlow& flow, Fraction from, Fraction to, Duration now);

  [[nodiscard]] const std::vector<LinkUse>& uses() const { return uses_; }

 private:
  /// As shares of the link: what its transfers take, and what they would if it set no limit.
  struct State {
    double load = 0;
    double demand = 0;
    Duration since;
  };

  std::vector<State> states_;
  std::vector<LinkUse> uses_;
};

}  // namespace stepcast
