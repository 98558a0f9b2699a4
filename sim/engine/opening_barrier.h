#pragma once

// Most layers begin with a few kernels and then a collective of the whole tp group, before which
// nothing else can start. That collective is a barrier: a member that comes early only waits longer
// there, and the rest of the layer is the same however early it was.

#include <optional>

#include "sim/engine/compiled_block.h"
#include "sim/engine/region_cache.h"

namespace stepcast {

/// The first collective of a block, on a rank whose streams are idle when the block starts.
class OpeningBarrier {
 public:
  /// Absent unless only kernels of the main stream come before it, and all other tasks wait for it.
  static std::optional<OpeningBarrier> of(const CompiledBlock& block, double slowness);

  [[nodiscard]] const CompiledTask& task() const { return *task_; }
  /// The time from the block's start until the rank gets there, if the host is `lead` ahead.
  [[nodiscard]] Duration arrival(Duration lead) const {
    return std::max(kernels_, launch_bound_ - lead);
  }
  /// Whether no later task can wait for its launch, if the barrier ends `end` after the start.
  [[nodiscard]] bool hides_launches(Duration lead, Duration end) const {
    return lead + end >= lead_needed_;
  }
  /// The block's result if the rank had waited longer at the barrier.
  [[nodiscard]] RankResult with_wait(RankResult result, Duration lead, Duration wait) const;

 private:
  const CompiledTask* task_ = nullptr;
  /// The time to the barrier if no task waits for its launch, and from the host's start if one
  /// does.
  Duration kernels_;
  Duration launch_bound_;
  /// With this lead at the barrier's end, the host stays ahead even if transfers take no time.
  Duration lead_needed_;
};

}  // namespace stepcast
