#pragma once

// Lists a search's families: its degrees, micro-batches, ZeRO and batches.

#include "tools/search/space.h"

namespace stepcast {

/// Kernels are saturated well below this, and a larger micro-batch widens the bubble.
inline constexpr std::int64_t max_micro_batch_tokens = 32'768;

/// The numbers of devices below the cluster's that the degrees can multiply to.
std::set<int> smaller_counts(const SearchSpace& space);

/// The families that use exactly so many devices. They are the same on any cluster that has as
/// many, so a larger cluster never has a slower answer.
std::vector<Changes> list_families(const SearchSpace& space, int devices);

}  // namespace stepcast
