#pragma once

#include <functional>

#include "sim/engine/group_forward.h"

namespace stepcast {

/// Passes a cached region in one event, instead of one event for each of its tasks.
///
/// Suppose that a layer's forward pass overlaps with a send. Its end is first scheduled as if the
/// send went on for ever. When the send ends, the result with that change in its key takes over.
/// Both results are the same up to that moment, so the outcome is exact.
class FastForward {
 public:
  /// Computes a result that isn't in the cache.
  using SimulateRegion =
      std::function<RegionResult(const RankHardware&, const CachedRegion&, const CacheKey&)>;

  FastForward(EngineState& state, std::span<const RankHardware> hardware, SimulateRegion simulate,
              GroupForward::SimulateRegion simulate_group)
      : state_(state),
        regions_(state.program, state.folded, hardware),
        simulate_(std::move(simulate)),
        groups_(state, regions_, std::move(simulate_group)) {}

  /// Returns false if the rank's next call begins no region that can be fast-forwarded now.
  bool try_begin(RankState& rank);
  /// At the end of an instant in which the rank's other streams had an event: reschedules its end.
  void follow_background(RankState& rank);

 private:
  /// For a rank whose streams are all idle: charges all the regions that come next, in advance.
  void run_ahead(RankState& rank);
  void schedule_end(const RankState& rank, Duration time);
  /// A region that takes no time must end among this instant's events, and so can't be skipped.
  bool takes_time(const RankState& rank, const CachedRegion& region) {
    return uncontended_result(rank, region).rest.length != Duration();
  }
  const RegionResult& uncontended_result(const RankState& rank, const CachedRegion& region);
  /// With the changes of background that the rank's key holds.
  const RegionResult& result(RankState& rank, const CachedRegion& region, Duration lead);

  EngineState& state_;
  RegionFinder regions_;
  SimulateRegion simulate_;
  GroupForward groups_;
};

}  // namespace stepcast
