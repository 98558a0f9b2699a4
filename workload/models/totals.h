#pragma once

#include "workload/job.h"

namespace stepcast {

/// Of the whole model, without padding, counted on its graph.
struct ModelTotals {
  std::int64_t parameters = 0;
  /// Matmuls and causal attention of one step, forward and backward, without recomputation.
  Flops step_flops;
};

ModelTotals count_totals(const Job& job);

}  // namespace stepcast
