#pragma once

#include "workload/graph/graph.h"
#include "workload/job.h"

namespace stepcast {

/// Whether the host waits in each expert layer until it knows how many tokens each expert gets.
inline bool waits_for_token_counts(const Job& job) {
  return !job.framework.experts.sync_free && !job.training.pads_experts;
}

/// Marks the operators of a sharded graph that work on the experts' slots, and gives them the
/// kernels and launches of the job's `ExpertMatmul`.
void choose_expert_kernels(Graph& graph, const LayerSpec& spec, const Job& job);

}  // namespace stepcast
