#pragma once

#include "workload/graph/graph.h"
#include "workload/job.h"

namespace stepcast {

/// Of the whole model, without padding, counted on its graph.
struct ModelTotals {
  /// Without the multi-token prediction layers, as models are published.
  std::int64_t parameters = 0;
  /// Matmuls, attention and scans of one step, forward and backward, without recomputation.
  Flops step_flops;
  /// Those of `parameters` that one token uses: all but the experts that it isn't routed to.
  std::int64_t active_parameters = 0;
  /// Those that train, with LoRA's adapters and any vision tower that runs.
  std::int64_t trainable_parameters = 0;
  std::int64_t vision_parameters = 0;
};

/// In one rank's part of a module's weights.
std::int64_t stored_parameters(const Graph& graph, bool with_tied);

ModelTotals count_totals(const Job& job);

}  // namespace stepcast
