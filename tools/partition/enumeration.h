#pragma once

// Lists all cuts and mappings of problems so small that each can be simulated.

#include "tools/partition/cuts/cut_graph.h"
#include "tools/partition/mapping/traffic.h"

namespace stepcast::partition {

/// All cuts into exactly so many parts, whatever their memory. Empty if there are more than
/// `max_count`.
std::vector<Cut> every_cut(const CutGraph& graph, int parts, std::int64_t max_count);

/// All mappings of the ranks to distinct devices. Empty if there are more than `max_count`.
std::vector<Mapping> every_mapping(int ranks, int devices, std::int64_t max_count);

}  // namespace stepcast::partition
