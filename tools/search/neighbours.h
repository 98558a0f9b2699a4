#pragma once

// Families that are tried only near the best layouts, with all their chunks and recomputation.
// `ep_overlap` has bounds that are too weak to prune by. Very large micro-batches seldom fit, and
// pay only where ZeRO communicates for each of them.

#include "scenario/lowering_cache.h"
#include "tools/search/search.h"

namespace stepcast {

/// Adds layouts to `best`, and sorts it again. Returns the number of simulations.
int add_neighbouring_layouts(const SearchSpace& space, std::vector<RankedLayout>& best,
                             LoweringCache& cache, const SearchOptions& options);

}  // namespace stepcast
