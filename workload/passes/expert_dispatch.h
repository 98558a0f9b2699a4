#pragma once

#include "workload/graph/graph.h"
#include "workload/job.h"

namespace stepcast {

/// What the job's dispatcher knows of a layer's routing. It is the default unless it deduplicates.
TokenDispatch token_dispatch(const LayerSpec& spec, const Model& model,
                             const ExpertOptions& options);

/// Sharding moves the experts' slots with all-to-alls. After `choose_expert_kernels`, this makes
/// those the job's dispatcher's, adds its copies, and moves the work that is to hide them.
void apply_dispatcher(Graph& graph, const LayerSpec& spec, const Job& job);

}  // namespace stepcast
