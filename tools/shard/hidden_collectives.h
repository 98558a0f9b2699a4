#pragma once

// The tp collectives that a plan may hide lie between strategy groups, which are lowered one by
// one. So the whole module is lowered once, with a stand-in for each, and its blocks say which
// overlap.

#include <vector>

#include "workload/graph/graph.h"
#include "workload/job.h"

namespace stepcast::sharding {

/// A resharding of a tensor, for the operator with this index, and for later ones of its pass.
struct Crossing {
  Tensor tensor;
  int reader = 0;
};

/// For each crossing, whether a tp collective there would run beside a matmul or attention.
/// `module` is unsharded.
std::vector<bool> find_hidden_collectives(const Job& job, const Graph& module,
                                          const std::vector<Crossing>& crossings);

}  // namespace stepcast::sharding
