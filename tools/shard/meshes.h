#pragma once

// The logical meshes and pipeline depths that `shard` tries, and their hand-written layouts.

#include <optional>

#include "scenario/simulate.h"
#include "tools/search/space.h"

namespace stepcast::sharding {

/// A layout or a plan that has been simulated.
struct Simulated {
  Scenario scenario;
  Duration time;
  Bytes peak;
  int fullest_stage = 0;
  /// With `training.memory_margin` left free.
  bool fits = false;
  /// Of the step, what devices spend waiting for their hosts.
  double host_share = 0;
};

Simulated simulate_briefly(Scenario scenario);
/// Less is better: the faster that fits or, of those that don't, the smaller.
inline auto rank_of(const Simulated& result) {
  return std::tuple(!result.fits, result.fits ? Bytes() : result.peak, result.time, result.peak);
}
/// Any result is better than none.
inline auto rank_of(const std::optional<Simulated>& result) {
  return std::pair(!result, result ? rank_of(*result) : decltype(rank_of(*result))());
}

void keep_better(std::optional<Simulated>& kept, Simulated other);

/// Every dp x sp x tp x pp of the devices, and for experts every ep, with expert_tp 1 and tp. Keys
/// that are given stay fixed.
std::vector<Changes> meshes_of(const Settings& given);

/// On one mesh, the best of Megatron's layouts with any `sequence_parallel` and `sp_style` that are
/// not given, or the sheets' own. Absent if none is legal.
std::optional<Simulated> best_hand_written(const Settings& given, const Changes& mesh);

}  // namespace stepcast::sharding
