#pragma once

#include "workload/graph/graph.h"

namespace stepcast {

/// One slice or collective, and the placement that it leaves.
struct ReshardStep {
  bool is_slice = false;
  Movement movement;
  Placement result;
};

/// Appends the slices and collectives that bring `tensor` to the placement `wanted`, and returns
/// the result. For one axis:
///
///   partial    -> replicated          all-reduce
///   partial    -> split               reduce-scatter
///   split      -> replicated          all-gather
///   split      -> split elsewhere     all-to-all
///   replicated -> split               slice
///
/// Steps that shrink the tensor go first, and axes that take the same step take it together, if the
/// graph joins axes.
Tensor reshard(Graph& graph, Tensor tensor, const Placement& wanted, Phase phase);

}  // namespace stepcast
