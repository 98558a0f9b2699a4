#pragma once

// The parts of `shrunken` that let a sharding plan apply unchanged to the small job.

#include "workload/job.h"

namespace stepcast {

/// Any axis may split anything, and tp decides which operators there are. So only dp shrinks, and
/// to a divisor.
void keep_planned_degrees(const Layout& layout, Layout& small);

/// Raises each size to a multiple of all that the plan splits it by.
void grow_to_suit_plan(const Job& job, Job& small);

}  // namespace stepcast
