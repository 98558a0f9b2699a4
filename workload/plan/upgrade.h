#pragma once

// Upgrades stored plans of earlier releases, in which the gates scaled the experts' output.

#include "workload/layers/modules.h"
#include "workload/plan/plan.h"

namespace stepcast {

/// Whether it dispatches tokens to experts, but not their gates.
bool lacks_slot_gates(const ShardingPlan& plan);

/// Adds the operators that apply the gates, each split like its neighbour. All others stay.
void add_slot_gates(const Modules& whole, ShardingPlan& plan);

}  // namespace stepcast
