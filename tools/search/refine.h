#pragma once

// The second step of a search. The best layouts try each of their switches' other values, and a few
// changes of shape that are too many to try on all, and keep what makes them faster.

#include "scenario/lowering_cache.h"
#include "tools/search/search.h"

namespace stepcast {

/// The same number whatever `--top` is, so that the winner is the same too.
inline constexpr int refined_layouts = 5;

/// Refines the first `refined_layouts` of `best`, and sorts it again. Returns the number of
/// simulations.
int refine(const SearchSpace& space, std::vector<RankedLayout>& best, LoweringCache& cache,
           const SearchOptions& options);

}  // namespace stepcast
