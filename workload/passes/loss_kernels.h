#pragma once

#include "workload/framework.h"
#include "workload/graph/graph.h"

namespace stepcast {

/// Gives the logits and their gradients the memory that the framework's loss really holds of them.
void fit_loss_to_kernels(Graph& graph, const Framework& framework);

}  // namespace stepcast
