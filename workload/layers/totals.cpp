#include "workload/layers/totals.h"

#include <algorithm>

#include "workload/layers/decoder.h"
#include "workload/passes/gradients.h"
#include "workload/program/kernels.h"
#include "workload/sheets/stack.h"

namespace stepcast {
namespace {

/// Backward takes two matmuls for each forward one: a gradient for either operand.
Flops flops_of_one_sample(const Graph& graph, const LayerSpec& spec, const Training& training) {
  // Padding fills the slots that no token takes, and tokens that find no slot are dropped.
  const double tokens_of_an_expert = std::min(1.0, training.expert_load) * training.seq_len *
                                     spec["top_k"] / std::max(spec["experts"], 1);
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
  SheetStack stack = build_sheet_stack(job, job.training.precision);
  ModelTotals totals;
  for (const ModuleId id : stack.modules.base_ids()) {
    Graph& graph = stack.modules[id];
    if (!job.training.forward_only && graph.ops.back().phase == Phase::forward)
      add_gradients(graph, job.training.precision);
    const int copies = stack.modules.copies(id);
    for (const Parameter& parameter : graph.parameters) {
      const std::int64_t holders = graph[parameter.weight].of_experts ? job.layout.ep : 1;
      totals.parameters =
          checked_add(totals.parameters,
                      checked_multiply(graph.local_elements(parameter.weight), holders * copies));
    }
    for (int op = 0; op < length(graph.ops); ++op) {
      if (!graph.ops[op].is_matmul() || std::ranges::binary_search(stack.recomputed[id], op))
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
  const Modules modules = build_decoder(one_sample);
  one_sample.model.mtp_layers = 0;
  const Modules without_mtp = job.model.mtp_layers > 0 ? build_decoder(one_sample) : Modules();

  ModelTotals totals;
  for (const ModuleId id : modules.base_ids()) {
    const Graph& published = (job.model.mtp_layers > 0 ? without_mtp : modules)[id];
    const int copies = modules.copies(id);
    totals.parameters =
        checked_add(totals.parameters,
                    checked_multiply(stored_parameters(published, id != modules.head()), copies));
    totals.step_flops +=
        flops_of_one_sample(modules[id], modules.spec(id, job.model), job.training) *
        (1.0 * copies * job.training.global_batch);
  }
  return totals;
}

}  // namespace stepcast
