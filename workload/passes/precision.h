#pragma once

#include "workload/graph/graph.h"
#include "workload/training.h"

namespace stepcast {

/// Quantizes the matmuls of a forward graph that are tagged "linear". Each input is cast once,
/// however many of them read it. The formats of their weights and gradients are recorded in the
/// graph, from which the optimizer pass adds the weights' copies and backward its casts.
void apply_recipe(Graph& graph, const Recipe& recipe);

}  // namespace stepcast
