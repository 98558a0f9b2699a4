#pragma once

// From a plan's text to the strategies that `shard` takes. A plan that doesn't suit the graphs is
// an InputError without a location.

#include "workload/plan/plan.h"
#include "workload/sheets/stack.h"

namespace stepcast {

/// The modules are those of `build_whole_modules`. A variant takes the block of its base.
Strategies planned_strategies(const Modules& whole, const ShardingPlan& plan);

/// The reverse, for a built-in model's hand-written layout on the same mesh. It lists no
/// reshardings.
ShardingPlan plan_of_layout(const Modules& whole, const Job& job);

/// Checks that the plan names no block and no tensor that the modules lack, and no resharding
/// twice.
void check_plan_names(const Modules& whole, const ShardingPlan& plan);

/// Both sharded modules must hold the weight that they share, and its gradient, alike.
void check_tied_weight(const Graph& embedding, const Graph& head);

/// A checksum of the forward operators, their tensors' sizes and types, and the order of the
/// blocks.
std::string graph_hash(const Modules& whole);

}  // namespace stepcast
