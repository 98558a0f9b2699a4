#pragma once

#include <memory>

#include <map>
#include "sim/engine.h"
#include "sim/engine/fast_forward.h"
#include "sim/engine/steady_state.h"
#include "sim/engine/stream_scheduler.h"

namespace stepcast {

/// Advances simulated time from event to event, and calls the mechanisms in a fixed order.
class EventLoop {
 public:
  EventLoop(const EngineInput& input, const EngineOptions& options,
            std::span<const RankHardware> hardware);
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;

  /// Runs each rank's program.
  Outcome run() &&;

 private:
  /// Applies the events of this instant, and then sets the speeds of all flows and kernels.
  void run_instant();
  void fire(int timer);
  /// Lets the rank's host run until it has to wait for the device.
  void advance_host(RankState& rank);
  /// Ends the current step and begins the next. Returns whether there is one.
  bool next_step(RankState& rank);
  /// Returns false if the host has to wait instead.
  bool launch_next_block(RankState& rank);

  Outcome collect_outcome();
  void keep_last_iteration(Outcome& outcome) const;

  EventLoop& scratch_engine(int ranks);
  /// Runs a region by itself, task by task, on this loop's only rank.
  RegionResult simulate_region(const RankHardware& hardware, const CachedRegion& region,
                               const CacheKey& key);

  /// The same for a region that several classes of `outer` share, with a rank for each.
  std::vector<RankResult> simulate_group(const EngineState& outer, const CachedRegion& region,
                                         const GroupCache::Key& key);

  /// A scheduler is a view of the state. Making one for each call saves the hot loop a pointer.
  StreamScheduler streams() { return StreamScheduler(state_); }

  EngineState state_;
  /// Absent without region caching.
  std::optional<FastForward> fast_forward_;
  std::optional<SteadyState> steady_state_;
  /// Further loops, which simulate regions on a cache miss, by their numbers of ranks.
  std::map<int, std::unique_ptr<EventLoop>> scratch_engines_;
  std::int64_t events_ = 0;
};

}  // namespace stepcast
