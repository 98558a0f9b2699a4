#pragma once

#include "workload/graph/graph.h"
#include "workload/training.h"

namespace stepcast {

/// Gives each linear layer of a forward graph that the job targets a low-rank adapter: y = x W
/// becomes x W + (x A) B. Each expert has its own. With `packs`, projections that run as one matmul
/// share A.
void add_lora(Graph& graph, const Training& training, bool packs);

}  // namespace stepcast
