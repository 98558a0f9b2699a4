#pragma once

// What operators cost, from their local shapes.

#include "workload/program/fusion.h"
#include "workload/program/program.h"

namespace stepcast {

/// The kernel that `op` leads, which moves `traffic` in all.
inline Kernel kernel_of(const Graph& graph, const Op& op, Bytes traffic) {
  return op.kind->kernel(graph, op, traffic);
}

/// The same for a launch, whose matmuls are one wide one.
Kernel kernel_of(const Graph& graph, const OpGroup& group, Bytes traffic);

/// The kernel of `ops::slice_op` for a result of this size, where there is no graph to ask.
inline Kernel slice_kernel(Bytes result) {
  return Roofline{.traffic = result * 2, .streams = false};
}

/// The multiply-adds for each score.
std::int64_t attention_width(const AttentionShape& shape);

Flops flops_of(const Kernel& kernel);

/// The memory traffic of `op` for one of its inputs or outputs.
Bytes traffic_of(const Graph& graph, const Op& op, Tensor operand);

/// A collective operator's size, as nccl-tests counts it.
Bytes collective_size(const Graph& graph, const Op& op);

}  // namespace stepcast
