#include "workload/layers/totals.h"

#include <algorithm>

#include "workload/layers/decoder.h"
#include "workload/passes/gradients.h"
#include "workload/program/kernels.h"
#include "workload/sheets/stack.h"

namespace stepcast {
namespace {

/// A matmul takes one more for each operand that needs a gradient. Any other kernel takes two.
int passes_of(const Op& op, const std::vector<bool>& requires_grad) {
  if (!requires_grad[op.outputs.front().id]) return 1;
  if (!op.is_matmul()) return 3;
  return 1 + (requires_grad[op.inputs[0].id] ? 1 : 0) + (requires_grad[op.inputs[1].id] ? 1 : 0);
}

Flops flops_of_one_sample(const Graph& graph, const LayerSpec& spec, const Training& training,
                          bool has_backward) {
  // Padding fills the slots that no token takes, and tokens that find no slot are dropped.
  const double tokens_of_an_expert = std::min(1.0, training.expert_load) * training.seq_len *
                                     spec["top_k"] / std::max(spec["experts"], 1);
  const std::vector<bool> requires_grad = tensors_requiring_grad(graph, has_backward);
  Flops sum;
  for (const Op& op : graph.ops) {
    double filled = 1;
    for (const Dim dim : graph[op.outputs.front()].dims) {
      if (graph.dims[dim].meaning != Dimension::Meaning::expert_slot) continue;
      filled = tokens_of_an_expert / static_cast<double>(graph.dims[dim].size);
    }
    sum += flops_of(kernel_of(graph, op, {})) * (passes_of(op, requires_grad) * filled);
  }
  return sum;
}

void add_parameters(const Modules& modules, ModuleId id, const Job& job, ModelTotals& totals) {
  const Graph& graph = modules[id];
  const LayerSpec& spec = modules.spec(id, job.model);
  const int copies = modules.copies(id);
  const auto add = [](std::int64_t& sum, std::int64_t more) { sum = checked_add(sum, more); };
  for (const Parameter& parameter : graph.parameters) {
    const TensorInfo& weight = graph[parameter.weight];
    if (weight.tied && id == modules.head()) continue;
    const std::int64_t size = checked_multiply(graph.local_elements(parameter.weight), copies);
    const bool of_tower = weight.part == ModelPart::vision || weight.part == ModelPart::merger;
    if (parameter.trainable && (!of_tower || job.training.images > 0))
      add(totals.trainable_parameters, size);
    if (of_tower) add(totals.vision_parameters, size);
    if (of_tower || weight.part == ModelPart::lora) continue;
    add(totals.parameters, size);
    add(totals.active_parameters,
        weight.of_experts ? size / spec["experts"] * spec["top_k"] : size);
  }
}

/// A sheet's graph holds one micro-batch of every dp rank, and the experts of one ep rank. Not
/// every operand has a gradient, so the backward matmuls are counted as they are.
ModelTotals count_sheet_totals(const Job& job) {
  SheetStack stack = build_sheet_stack(job, job.training.precision);
  ModelTotals totals;
  double active = 0;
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
      const double share = graph[parameter.weight].of_experts
                               ? 1.0 * job.model.max("top_k") / job.model.max("experts")
                               : 1;
      active +=
          share * static_cast<double>(graph.local_elements(parameter.weight) * holders) * copies;
    }
    for (int op = 0; op < length(graph.ops); ++op) {
      if (!graph.ops[op].is_matmul() || std::ranges::binary_search(stack.recomputed[id], op))
        continue;
      const Kernel kernel = kernel_of(graph, graph.ops[op], {});
      if (std::holds_alternative<MatmulShape>(kernel))
        totals.step_flops += flops_of(kernel) * (1.0 * copies * job.micro_batches());
    }
  }
  totals.active_parameters = std::min(totals.parameters, checked_round(active));
  totals.trainable_parameters = job.training.forward_only ? 0 : totals.parameters;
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
  one_sample.framework = {.attention = AttentionKernel::flash,
                          .vocab_multiple = 1,
                          .packs_adapters = job.framework.packs_adapters};
  for (LayerSpec& spec : one_sample.model.specs) spec.is_unfused = false;
  const Modules modules = build_decoder(one_sample);
  // Models are published without their extra prediction layers, and with their towers.
  const bool lacks_tower = job.model.vision.layers > 0 && job.training.images == 0;
  if (lacks_tower) one_sample.training.images = one_sample.training.image_tokens = 1;
  one_sample.model.mtp_layers = 0;
  const bool differs = lacks_tower || job.model.mtp_layers > 0;
  const Modules published = differs ? build_decoder(one_sample) : Modules();
  const std::vector<bool> has_backward = modules_with_backward(modules);
  ModelTotals totals;
  for (const ModuleId id : modules.base_ids()) {
    add_parameters(differs ? published : modules, id, job, totals);
    totals.step_flops += flops_of_one_sample(modules[id], modules.spec(id, job.model), job.training,
                                             has_backward[id]) *
                         (1.0 * modules.copies(id) * job.training.global_batch);
  }
  return totals;
}

}  // namespace stepcast
