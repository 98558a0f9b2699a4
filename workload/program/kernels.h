#pragma once

// What operators cost, from their local shapes.

#include "workload/graph/graph.h"
#include "workload/program/program.h"

namespace stepcast {

/// The kernel that `op` leads, which moves `traffic` in all. Only matmuls and attention do enough
/// arithmetic to count; the rest are bound by memory.
Kernel kernel_of(const Graph& graph, const Op& op, Bytes traffic);

Flops flops_of(const Kernel& kernel);

/// What `op` moves for one of its inputs or outputs.
Bytes traffic_of(const Graph& graph, const Op& op, Tensor operand);

/// A collective operator's size, as nccl-tests counts it.
Bytes collective_size(const Graph& graph, const Op& op);

}  // namespace stepcast
