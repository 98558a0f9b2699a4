#pragma once

#include <algorithm>
#include <vector>

#include "sim/engine/event_queue.h"
#include "sim/engine/link_meter.h"
#include "sim/engine/snapshot.h"
#include "sim/progress.h"

namespace stepcast {

/// Moves collectives through their phases, and shares the links among their flows. A collective is
/// identified by a timer of the event queue, which the network controls until the collective ends.
///
/// Most collectives are isolated: they have their links to themselves, and only their end is an
/// event. If a second one claims those links, the first continues phase by phase from where it is.
class Network {
 public:
  Network(EventQueue& events, int links, int timers, bool is_metered)
      : events_(events), shares_(links), claims_(links), transfers_(timers) {
    if (is_metered) meter_.emplace(links);
  }

  /// Empty unless the links are metered.
  [[nodiscard]] std::vector<LinkUse> link_uses() const {
    return meter_ ? meter_->uses() : std::vector<LinkUse>();
  }

  void start(int timer, const TimedCollective& collective, Duration now);
  /// The timer has fired. Returns whether the collective is over.
  bool advance(int timer, Duration now) {
    const Transfer& transfer = transfers_[timer];
    if (!transfer.is_isolated && !advance_step(timer, now)) return false;
    for (const int link : transfer.collective->links) --claims_[link].count;
    return true;
  }
  /// At the end of an instant: gives every flow its fair speed.
  void update_speeds(Duration now) {
    if (!is_settled()) solve_speeds(now);
  }
  /// Whether all timers are final for this instant.
  [[nodiscard]] bool is_settled() const {
    return !shares_.has_changed() && needing_timers_.empty();
  }
  [[nodiscard]] bool would_be_isolated(const TimedCollective& collective) const {
    return collective.isolated_time && std::ranges::all_of(collective.links, [&](int link) {
             return claims_[link].count == 0;
           });
  }

  /// Adds the state of the collective that the timer belongs to.
  void add_to(Snapshot& snapshot, int timer) const;

 private:
  struct alignas(64) Transfer {
    const TimedCollective* collective = nullptr;
    bool is_isolated = false;
    bool needs_timer = false;
    /// Twice the phase's index while its latency passes, and one more while its data moves.
    int step = 0;
    /// Its flows that still hold their links, as indices into `flows_`.
    SmallVector<int, 4> flows;
    /// When the step began or, while it is isolated, the whole collective.
    Duration start_time;
    /// No flow but the last releases its links before this time.
    Duration next_release;

    [[nodiscard]] const TimedPhase& phase() const { return collective->phases[step / 2]; }
  };
  struct ActiveFlow {
    const FoldedFlow* flow = nullptr;
    int timer = 0;
    Progress progress;
    Duration end;
  };

  /// The transfers in progress that use a link in any of their phases.
  struct LinkUsers {
    int count = 0;
    /// The timer of the transfer that found the link free, until a second one comes.
    int first = EventQueue::no_timer;
  };

  /// Moves a transfer that was isolated to the step that it has reached by now.
  void catch_up(int timer, Duration now);
  bool advance_step(int timer, Duration now);
  /// Begins the first step from the current one that takes time. Returns whether there is one.
  bool begin_step(int timer, Duration now);
  void begin_flows(int timer, Duration now);
  void release_ended_flows(int timer, Duration now);
  void request_timer(int timer);
  void set_timer(int timer);
  void solve_speeds(Duration now);

  EventQueue& events_;
  FairShare shares_;
  std::vector<LinkUsers> claims_;
  std::vector<Transfer> transfers_;
  /// Indexed by the flows' numbers in `shares_`. `free_` lists the unused entries.
  std::vector<ActiveFlow> flows_;
  std::vector<int> free_;
  std::vector<int> needing_timers_;
  std::optional<LinkMeter> meter_;
};

}  // namespace stepcast
