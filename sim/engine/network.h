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
      : agenda_(agenda), shares_(links), transfers_(timers) {
    if (is_metered) meter_.emplace(links);
  }

  [[nodiscard]] const std::optional<LinkMeter>& meter() const { return meter_; }

  void start(int timer, const std::vector<Leg>& legs, Duration now);
  /// The timer has rung. Returns whether the collective is over.
  bool advance(int timer, Duration now);
  /// Once an instant's events are all applied: gives every flow its speed.
  void settle(Duration now);

 private:
  struct Transfer {
    const std::vector<Leg>* legs = nullptr;
    /// Twice the leg while its latency passes, and one more while its data moves.
    int step = 0;
    /// Those of `moving_` that hold their links.
    std::vector<int> flows;
    Duration began;
    /// Unless it is the last, no flow gives up its links before then.
    Duration next_release;
    bool needs_timer = false;

    [[nodiscard]] const Leg& leg() const { return (*legs)[step / 2]; }
  };
  struct MovingFlow {
    const FoldedFlow* flow = nullptr;
    int timer = 0;
    Work work;
    Duration end;
  };

  /// Begins the first step from the current one that takes time. Returns whether there is one.
  bool begin_step(int timer, Duration now);
  void begin_flows(int timer, Duration now);
  void release_ended_flows(int timer, Duration now);
  void ask_for_timer(int timer);
  void set_timer(int timer);

  Agenda& agenda_;
  FairShare shares_;
  std::vector<Transfer> transfers_;
  /// By their numbers in `shares_`, of which some are free.
  std::vector<MovingFlow> moving_;
  std::vector<int> free_;
  std::vector<int> needing_timers_;
  std::optional<LinkMeter> meter_;
};

}  // namespace stepcast
