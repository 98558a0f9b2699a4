#pragma once

// Recomputation copies forward operators into the backward pass, which then reads the copies.
// The originals lose their last backward reader, and so are no longer saved.

#include "workload/graph/graph.h"
#include "workload/job.h"

namespace stepcast {

/// `selective` repeats the attention core, and `full` the whole module. As in Megatron, the region
/// runs to its end even where backward doesn't need the last result.
void add_recomputation(Graph& graph, Recompute recompute);

/// A fused kernel saves its inputs only. So where an activation function feeds another
/// elementwise operator, as in SwiGLU, backward computes it again.
void recompute_inside_fused_kernels(Graph& graph);

}  // namespace stepcast
