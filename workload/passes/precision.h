#pragma once

#include "workload/graph/graph.h"
#include "workload/training.h"

namespace stepcast {

/// Quantizes the matmuls of a forward graph that are tagged "linear" and, if the training asks for
/// it, the head and attention. Each input is cast once, however many matmuls read it. The formats
/// of their weights and gradients are recorded in the graph, from which the optimizer pass adds the
/// weights' copies and backward its casts. Without `with_layers`, only the head is quantized.
void apply_recipe(Graph& graph, const Training& training, bool with_layers = true);

/// After sharding: stores quantized weights in their format, or casts them in each pass if no copy
/// can be kept, and gives every cast the passes and launches of the recipe. `is_gathered`: ZeRO 3
/// gathers the weights for each pass. `is_compiled`: a cast's passes are fused into one.
void fit_casts(Graph& graph, const Training& training, bool is_gathered, bool is_compiled);

}  // namespace stepcast
