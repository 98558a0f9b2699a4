#pragma once

#include "workload/job.h"
#include "workload/passes/sharding.h"

namespace stepcast {

/// Megatron's way to shard a transformer. It places the weights, the residual stream and
/// attention's operands, and names no collective.
Strategy transformer_strategy(const Graph& graph, const Layout& layout);

}  // namespace stepcast
