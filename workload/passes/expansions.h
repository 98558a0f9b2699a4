#pragma once

// Sharding rules of operators that aren't linear in a split dimension. Each expands into local
// operators and transfers, and takes the same arguments as `add_split_op`.

#include "workload/passes/splits.h"

namespace stepcast {

/// Attention whose keys are split like its queries. Keys and values travel around the ring while
/// each rank merges what its queries see of them.
std::vector<Tensor> add_ring_attention(Graph& graph, const Op& op,
                                       const std::vector<TensorInfo>& results,
                                       const Splits& splits);

/// Its gradient. The sums of dk and dv travel with their keys, and end at home.
std::vector<Tensor> add_ring_attention_grad(Graph& graph, const Op& op,
                                            const std::vector<TensorInfo>& results,
                                            const Splits& splits);

/// Cross-entropy over a split vocabulary. Ranks exchange three numbers a token, not the logits.
std::vector<Tensor> add_split_cross_entropy(Graph& graph, const Op& op,
                                            const std::vector<TensorInfo>& results,
                                            const Splits& splits);

}  // namespace stepcast
