#pragma once

#include <vector>

#include "sim/engine/agenda.h"
#include "sim/engine/link_meter.h"

namespace stepcast {

/// Carries collectives whose members have all arrived through their legs, sharing the links.
/// Each is known by a timer of the agenda, which is the network's to set until it ends.
class Network {
 public:
  Network(Agenda& agenda, int links, int timers, bool is_metered)
      : agenda_(agenda), shares_(links, timers), transfers_(timers) {
    if (is_metered) meter_.emplace(links);
  }

  [[nodiscard]] const std::optional<LinkMeter>& meter() const { return meter_; }

  void start(int timer, const std::vector<Leg>& legs, Duration now);
  /// The timer has rung. Returns whether the collective is over.
  bool advance(int timer, Duration now);
  /// Once an instant's events are all applied: gives every transfer its speed.
  void settle(Duration now);

 private:
  struct Transfer {
    const std::vector<Leg>* legs = nullptr;
    /// Twice the leg while its latency passes, and one more while its data moves.
    int step = 0;
    Work work;

    [[nodiscard]] const Leg& leg() const { return (*legs)[step / 2]; }
  };

  /// Begins the first step from the current one that takes time. Returns whether there is one.
  bool begin_step(int timer, Duration now);

  Agenda& agenda_;
  FairShare shares_;
  std::vector<Transfer> transfers_;
  std::optional<LinkMeter> meter_;
};

}  // namespace stepcast
