#pragma once

#include "tools/traces/chakra/rank_graph.h"
#include "workload/program/program.h"

namespace stepcast::chakra {

struct PlacedRank {
  /// Ranks with the same graph index do the same work.
  int graph = 0;
  std::vector<Endpoint> endpoints;
};

/// Gives the program its mesh, its communicators and its stages' slots. Runs of neighbouring ranks
/// become a stage if they do the same work in groups that are a mesh's, which lets the engine fold
/// them. Otherwise each rank is a stage. Every send must have its receive.
void lay_out_ranks(const std::vector<PlacedRank>& ranks, const Groups& groups, Program& program);

}  // namespace stepcast::chakra
