#pragma once

#include "workload/graph/graph.h"

namespace stepcast {

/// In a sharded head: the logits, the loss and their gradients are computed for a part of the
/// tokens at a time, so only that part of each tensor over the vocabulary is ever in memory.
void chunk_loss(Graph& graph);

}  // namespace stepcast
