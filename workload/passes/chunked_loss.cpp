#include "workload/passes/chunked_loss.h"

#include <algorithm>

namespace stepcast {

void chunk_loss(Graph& graph) {
  constexpr int chunks = 8;  // The default of torchtune's and torchtitan's chunked losses.
  const auto is_logits = [&](Tensor tensor) {
    return graph.has_dim(tensor, Dimension::Meaning::token) &&
           graph.dims[graph[tensor].dims.back()].name == "vocab";
  };
  for (Op& op : graph.ops) {
    if (std::ranges::any_of(op.inputs, is_logits) || std::ranges::any_of(op.outputs, is_logits))
      op.launches.single *= chunks;
    for (const Tensor output : op.outputs) {
      if (is_logits(output)) graph[output].memory_share = 1.0 / chunks;
    }
  }
}

}  // namespace stepcast
