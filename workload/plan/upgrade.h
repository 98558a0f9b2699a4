#pragma once

// Migrates stored plans for models with experts, from when the gates scaled the experts' output.

#include "workload/layers/modules.h"
#include "workload/plan/plan.h"

namespace stepcast {

/// Whether it dispatches tokens to experts, but not their gates.
bool lacks_slot_gates(const ShardingPlan& plan);

/// Adds the operators that apply the gates, each split like its neighbour. All others stay.
void add_slot_gates(const Modules& whole, ShardingPlan& plan);

}  // namespace stepcast
