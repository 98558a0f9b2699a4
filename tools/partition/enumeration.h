#pragma once

// For problems so small that the engine can try everything.

#include "tools/partition/cuts/cut_graph.h"
#include "tools/partition/mapping/traffic.h"

namespace stepcast::partition {

/// The cuts into just so many parts, whatever their memory. Empty if there are more than `most`.
std::vector<Cut> every_cut(const CutGraph& graph, int parts, std::int64_t most);

/// Likewise the mappings.
std::vector<Mapping> every_mapping(int ranks, int devices, std::int64_t most);

}  // namespace stepcast::partition
