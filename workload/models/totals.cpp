#include "workload/models/totals.h"

#include "workload/models/transformer.h"
#include "workload/program/kernels.h"

namespace stepcast {

ModelTotals count_totals(const Job& job) {
  Job one_sample = job.unsharded();
  one_sample.training.micro_batch = 1;
  one_sample.framework = {.attention = AttentionKernel::flash, .vocab_multiple = 1};
  const Modules modules = build_transformer(one_sample);

  ModelTotals totals;
  for (const ModuleKind kind : {embedding_module, layer_module, head_module}) {
    const Graph& graph = modules[kind];
    const int copies = kind == layer_module ? job.model.layers : 1;
    for (const Parameter& parameter : graph.parameters) {
      if (graph[parameter.weight].tied && kind == head_module) continue;
      totals.parameters = checked_add(
          totals.parameters, checked_multiply(graph.local_elements(parameter.weight), copies));
    }
    // Backward takes two matmuls for each forward one: a gradient for either operand.
    for (const Op& op : graph.ops) {
      totals.step_flops +=
          flops_of(kernel_of(graph, op, {})) * (3.0 * copies * job.training.global_batch);
    }
  }
  return totals;
}

}  // namespace stepcast
