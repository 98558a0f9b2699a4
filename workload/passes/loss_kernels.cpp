#include "workload/passes/loss_kernels.h"

#include <algorithm>

#include "workload/ops/cross_entropy.h"

namespace stepcast {
namespace {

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

}  // namespace

void fit_loss_to_kernels(Graph& graph, const Framework& framework) {
  if (framework.loss == LossKernel::chunked) return chunk_loss(graph);
  for (const Op& op : graph.ops) {
    if (op.kind != &ops::cross_entropy_grad_op) continue;
    TensorInfo& gradient = graph[op.outputs.front()];
    if (framework.loss == LossKernel::eager) {
      // The caller holds the 16-bit logits beside the fp32 log-softmax, whose own gradient is alive
      // along with the logits'.
      graph[op.inputs.front()].memory_share = 1.5;
      gradient.memory_share = 2;
    } else if (framework.loss == LossKernel::fused && framework.compiles_step) {
      // The compiler forms the gradient inside the two matmuls that read it.
      gradient.memory_share = 0;
    }
  }
}

}  // namespace stepcast
