#pragma once

#include <vector>

#include "sim/engine/agenda.h"
#include "sim/engine/link_meter.h"
#include "sim/work.h"

namespace stepcast {

/// Carries collectives whose members have all arrived through their legs, sharing the links.
/// Each is known by a timer of the agenda, which is the network's to set until it ends.
///
/// Most have their links to themselves, and so only their end is an event. If another one comes to
/// those links, the first goes on leg by leg from where it then is.
class Network {
 public:
  Network(Agenda& agenda, int links, int timers, bool is_metered)
      : agenda_(agenda), shares_(links), claims_(links), transfers_(timers) {
    if (is_metered) meter_.emplace(links);
  }

  [[nodiscard]] const std::optional<LinkMeter>& meter() const { return meter_; }

  void start(int timer, const Itinerary& itinerary, Duration now);
  /// The timer has rung. Returns whether the collective is over.
  bool advance(int timer, Duration now) {
    const Transfer& transfer = transfers_[timer];
    if (!transfer.is_alone && !advance_step(timer, now)) return false;
    for (const int link : transfer.itinerary->links) --claims_[link].count;
    return true;
  }
  /// Once an instant's events are all applied: gives every flow its speed.
  void settle(Duration now) {
    if (shares_.has_changed() || !needing_timers_.empty()) solve_speeds(now);
  }

 private:
  struct Transfer {
    const Itinerary* itinerary = nullptr;
    bool is_alone = false;
    /// Twice the leg while its latency passes, and one more while its data moves.
    int step = 0;
    /// Those of `moving_` that hold their links.
    std::vector<int> flows;
    /// The step, or while it is alone the whole.
    Duration began;
    /// Unless it is the last, no flow gives up its links before then.
    Duration next_release;
    bool needs_timer = false;

    [[nodiscard]] const Leg& leg() const { return itinerary->legs[step / 2]; }
  };
  struct MovingFlow {
    const FoldedFlow* flow = nullptr;
    int timer = 0;
    Work work;
    Duration end;
  };

  /// Of the transfers under way that have a link in their itineraries.
  struct Claims {
    int count = 0;
    /// The timer of the one that found it free, until a second comes.
    int first = Agenda::no_timer;
  };

  /// Puts a transfer that was alone at the step that it has reached by now.
  void catch_up(int timer, Duration now);
  bool advance_step(int timer, Duration now);
  /// Begins the first step from the current one that takes time. Returns whether there is one.
  bool begin_step(int timer, Duration now);
  void begin_flows(int timer, Duration now);
  void release_ended_flows(int timer, Duration now);
  void ask_for_timer(int timer);
  void set_timer(int timer);
  void solve_speeds(Duration now);

  Agenda& agenda_;
  FairShare shares_;
  std::vector<Claims> claims_;
  std::vector<Transfer> transfers_;
  /// By their numbers in `shares_`, of which some are free.
  std::vector<MovingFlow> moving_;
  std::vector<int> free_;
  std::vector<int> needing_timers_;
  std::optional<LinkMeter> meter_;
};

}  // namespace stepcast
