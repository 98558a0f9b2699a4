#pragma once

#include "workload/graph/graph.h"

namespace stepcast {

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

/// Appends one slice, whose result is placed as given.
Tensor add_slice(Graph& graph, Tensor tensor, const Movement& movement, Placement result,
                 Phase phase);

/// Appends one collective, whose result is placed as given.
Tensor add_collective(Graph& graph, Tensor tensor, const Movement& movement, Placement result,
                      Phase phase);

}  // namespace stepcast
