#pragma once

// `ep_overlap` wants other chunks, more memory and often more ep than a layout has without it. Its
// bounds are too weak to prune by, so it is tried only near the best layouts.

#include "scenario/lowering_cache.h"
#include "tools/search/search.h"

namespace stepcast {

/// Adds layouts with `ep_overlap` to `best`, and sorts it again. Returns the number of simulations.
int add_overlapped_layouts(const SearchSpace& space, std::vector<RankedLayout>& best,
                           LoweringCache& cache, const SearchOptions& options);

}  // namespace stepcast
