#pragma once

// A collective on a grid in chunks, which follow each other through the dimensions.

#include "collectives/plan.h"

namespace stepcast {

/// A chunk's stay in one dimension: the plan's phases from `first_phase` up to the next leg's. The
/// first of them adds up, and loads no link.
struct ChunkLeg {
  int dimension = 0;
  int first_phase = 0;
};

/// Each dimension works on `active` chunks at a time, in the order in which they came. They run
/// side by side at full speed until they fill its links, and then share those. The result is one
/// phase with the load of all links.
Plan in_chunks(const Plan& plan, const std::vector<ChunkLeg>& legs, Bytes bytes, int chunks,
               int active);

}  // namespace stepcast
