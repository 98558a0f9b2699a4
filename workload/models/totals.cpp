#include "workload/models/totals.h"

#include <algorithm>

#include "workload/models/transformer.h"
#include "workload/passes/gradients.h"
#include "workload/program/kernels.h"
#include "workload/sheets/stack.h"

namespace stepcast {
namespace {

/// Backward takes two matmuls for each forward one: a gradient for either operand.
Flops flops_of_one_sample(const Graph& graph, const Job& job) {
  const Experts& experts = job.model.experts;
  // Padding fills the slots that no token takes, and tokens that find no slot are dropped.
  const double tokens_of_an_expert = std::min(1.0, job.training.expert_load) *
                                     job.training.seq_len * experts.top_k /
                                     std::max(experts.count, 1);
  Flops sum;
  for (const Op& op : graph.ops) {
    double filled = 1;
    for (const Dim dim : graph[op.outputs.front()].dims) {
      if (graph.dims[dim].meaning != Dimension::Meaning::expert_slot) continue;
      filled = tokens_of_an_expert / static_cast<double>(graph.dims[dim].size);
    }
    sum += flops_of(kernel_of(graph, op, {})) * (3 * filled);
  }
  return sum;
}

/// A sheet's graph holds one micro-batch of every dp rank, and the experts of one ep rank. Not
/// every operand has a gradient, so the backward matmuls are counted as they are.
ModelTotals count_sheet_totals(const Job& job) {
  const SheetStack stack = build_sheet_stack(job, job.training.precision);
  ModelTotals totals;
  for (const int position : {0, 1, job.model.layers + 1}) {
    const ModuleKind kind = module_at(position, job.model);
    Graph graph = stack.modules[kind];
    if (!job.training.forward_only && graph.ops.back().phase == Phase::forward)
      add_gradients(graph, job.training.precision);
    const int copies = position == 1 ? job.model.layers : 1;
    for (const Parameter& parameter : graph.parameters) {
      const std::int64_t holders = graph[parameter.weight].of_experts ? job.layout.ep : 1;
      totals.parameters =
          checked_add(totals.parameters,
                      checked_multiply(graph.local_elements(parameter.weight), holders * copies));
    }
    for (int op = 0; op < length(graph.ops); ++op) {
      if (graph.ops[op].kind != OpKind::einsum ||
          std::ranges::binary_search(stack.recomputed.at(kind), op))
        continue;
      const Kernel kernel = kernel_of(graph, graph.ops[op], {});
      if (std::holds_alternative<MatmulShape>(kernel))
        totals.step_flops += flops_of(kernel) * (1.0 * copies * job.micro_batches());
    }
  }
  return totals;
}

}  // namespace

std::int64_t stored_parameters(const Graph& graph, bool with_tied) {
  std::int64_t sum = 0;
  for (const Parameter& parameter : graph.parameters) {
    if (with_tied || !graph[parameter.weight].tied)
      sum = checked_add(sum, graph.local_elements(parameter.weight));
  }
  return sum;
}

ModelTotals count_totals(const Job& job) {
  if (job.model.sheets) return count_sheet_totals(job);
  Job one_sample = job.unsharded();
  one_sample.training.micro_batch = 1;
  one_sample.framework = {.attention = AttentionKernel::flash, .vocab_multiple = 1};
  const Modules modules = build_transformer(one_sample);
  one_sample.model.mtp_layers = 0;
  const Modules published = job.model.mtp_layers > 0 ? build_transformer(one_sample) : Modules();

  std::array<int, module_kinds.size()> copies{};
  for (int position = 0; position < job.model.layers + 2; ++position)
    ++copies.at(module_at(position, job.model));
  ModelTotals totals;
  for (const ModuleKind kind : module_kinds) {
    const Graph& counted = (job.model.mtp_layers > 0 ? published : modules)[kind];
    totals.parameters = checked_add(
        totals.parameters,
        checked_multiply(stored_parameters(counted, kind != head_module), copies.at(kind)));
    totals.step_flops += flops_of_one_sample(modules[kind], job) *
                         (1.0 * copies.at(kind) * job.training.global_batch);
  }
  return totals;
}

}  // namespace stepcast
