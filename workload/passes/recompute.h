#pragma once

// Recomputation copies forward operators into the backward pass, which then reads the copies.
// The originals lose their last backward reader, and so are no longer saved.

#include "workload/graph/graph.h"
#include "workload/job.h"

namespace stepcast {

/// `selective` repeats the attention core, and `full` the whole layer: the module itself, or the
/// inner layer of that number. As in Megatron, the region runs to its end even where backward
/// doesn't need the last result.
void add_recomputation(Graph& graph, Recompute recompute, int inner_layer = 0);

/// A fused kernel saves its inputs only. So where an activation function feeds other
/// elementwise operators, as in SwiGLU, backward computes what lies between them again.
void recompute_inside_fused_kernels(Graph& graph);

}  // namespace stepcast
