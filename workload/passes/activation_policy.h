#pragma once

// What a module keeps for its backward pass. By default, that is every forward tensor which a
// backward operator reads.

#include "workload/graph/graph.h"
#include "workload/training.h"

namespace stepcast {

/// Copies the forward operators that the policy recomputes into the backward pass, which then reads
/// the copies. The originals lose their last backward reader, and so are no longer saved. The
/// policy covers the whole module if it `is_layer`, and otherwise only the layers inside it.
void add_recomputation(Graph& graph, const ActivationPolicy& policy, bool is_layer);

inline constexpr const char* unsaved_tag = "unsaved";

/// Does the same for the operators that are `is_always_recomputed`, or have that tag.
void recompute_unsaved_results(Graph& graph);

/// A fused kernel saves its inputs only. So where an activation function feeds other
/// elementwise operators, as in SwiGLU, backward computes what lies between them again.
void recompute_inside_fused_kernels(Graph& graph);

/// For each tensor of a sharded layer, whether it waits in host memory if it is saved. It is empty
/// if the policy offloads nothing.
std::vector<bool> offloaded_tensors(const Graph& layer, const ActivationPolicy& policy);

}  // namespace stepcast
