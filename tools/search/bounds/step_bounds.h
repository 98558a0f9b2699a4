#pragma once

// Lower bounds on one layout's step, from its modules' bounds.

#include "tools/search/bounds/module_bounds.h"

namespace stepcast {

struct StepBound {
  Duration time;
  /// The memory of the fullest device, with all overheads.
  Bytes memory;
};

/// Whether each micro-batch goes through the stages in their order, and back in whole passes,
/// within one step. Every stage then waits while the pipeline fills and drains.
inline bool fills_and_drains(const ScheduleTraits& traits) {
  return !traits.splits_backward && !traits.pairs_passes && !traits.zero_bubble &&
         !traits.bidirectional && !traits.v_shaped;
}

/// A cheap bound from each stage's total work and resident state. `step` needs its layers placed,
/// but no schedule. With `may_keep`, the bound holds for any number of recomputed layers.
StepBound stage_bound(const Job& job, const ModuleBounds& modules, const TrainingStep& step,
                      bool may_keep);

/// A tighter bound from walking the step's schedule pass by pass. It returns early, with a weaker
/// bound on the time, as soon as the memory exceeds `limit`.
StepBound schedule_bound(const Job& job, const ModuleBounds& modules, const TrainingStep& step,
                         Bytes limit);

}  // namespace stepcast
