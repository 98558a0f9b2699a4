#pragma once

#include "tools/partition/cuts/cut_graph.h"

namespace stepcast::partition {

/// Moves nodes across the boundaries between neighbouring parts, keeping the order and the memory
/// limit, while that lightens the heavier of the two or, failing that, their traffic. As in
/// Fiduccia-Mattheyses refinement, a boundary may pass through worse cuts on its way, as from one
/// residual block's end to the next.
Cut refine(const CutGraph& graph, const CutRules& rules, Cut cut);

}  // namespace stepcast::partition
