#pragma once

#include "workload/graph/graph.h"
#include "workload/job.h"

namespace stepcast {

/// Of the whole model, without padding, counted on its graph.
struct ModelTotals {
  /// Without the multi-token prediction layers, as models are published.
  std::int64_t parameters = 0;
  /// Matmuls and causal attention of one step, forward and backward, without recomputation.
  Flops step_flops;
};

/// In one rank's part of a module's weights.
std::int64_t stored_parameters(const Graph& graph, bool with_tied);

ModelTotals count_totals(const Job& job);

}  // namespace stepcast
