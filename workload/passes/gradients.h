#pragma once

#include "workload/graph/graph.h"

namespace stepcast {

/// Appends the backward pass to a forward graph. Whatever it reads of the forward pass is what
/// the module saves. For y = einsum(x, w) it adds dx = einsum(dy, w) as an input gradient, and
/// dw = einsum(dy, x), of type `weight_gradient_type`, as a weight gradient.
void add_gradients(Graph& graph, DataType weight_gradient_type);

}  // namespace stepcast
