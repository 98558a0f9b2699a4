#include "workload/passes/expert_kernels.h"

#include <algorithm>

#include "workload/ops/cast.h"
#include "workload/ops/einsum.h"
#include "workload/ops/routing.h"

namespace stepcast {
namespace {

/// Transformer Engine's common/util/multi_stream.cpp.
constexpr int grouped_streams = 4;

/// An operand [group, expert, slot, ...], or none.
Tensor slots_of(const Graph& graph, const Op& op) {
  for (const auto* operands : {&op.inputs, &op.outputs}) {
    for (const Tensor operand : *operands) {
      if (graph.has_dim(operand, Dimension::Meaning::expert_slot)) return operand;
    }
  }
  return {};
}

/// Megatron clamps a GEGLU's inputs and adds the gated bias with eager kernels, the bias in fp32
/// (fusions/fused_bias_geglu.py:424 and moe/experts.py:367). These are the bytes that they move for
/// each element, beyond those of one fused kernel. Backward has two operators for each.
void add_eager_traffic(const Graph& graph, Op& op, const LayerSpec& spec, const Model& model) {
  const bool is_gradient = op.phase > Phase::recompute;
  int bytes = 0;
  if (op.name.starts_with("experts.down.gated_bias")) bytes = is_gradient ? 18 : 24;
  if (op.name.starts_with("experts.gated") && op.kind != &ops::cast_op && model.glu_clamp &&
      spec["activation"] == 0)
    bytes = is_gradient ? 15 : 16;
  std::int64_t elements = graph.local_elements(op.outputs.front());
  for (const Tensor input : op.inputs) elements = std::max(elements, graph.local_elements(input));
  op.extra_traffic = Bytes(elements) * bytes;
}

/// Transformer Engine's split_quantize (pytorch/csrc/extensions/cast.cpp) casts the tokens of all
/// experts together under delayed scaling with a transposed copy, and to fp4 in rows of whole
/// tiles.
bool casts_each_expert(const Graph& graph, const Op& op, const Job& job) {
  if (op.kind != &ops::cast_op || !ops::quantizes(graph, op)) return false;
  constexpr int fp4_tile = 128;
  const Tensor result = op.outputs.front();
  const auto multiplies_it = [&](const Op& reader) {
    return reader.is_matmul() && contains(reader.inputs, result);
  };
  // The activation narrows its own inputs, for all experts at once.
  if (std::ranges::none_of(graph.ops, multiplies_it)) return false;
  const NumberFormat format = graph[result].type;
  if (format.element == DataType::fp4) return graph.local_shape(result).back() % fp4_tile != 0;
  return !job.training.recipe.value().is_delayed() || format.copies == 1;
}

/// For an operator between the dispatch and the combine, on a rank with so many experts.
void run_for_each_expert(const Graph& graph, Op& op, int experts, const Job& job) {
  const ExpertMatmul how = job.framework.experts.matmul;
  Launches& launches = op.launches;
  if (how == ExpertMatmul::sequential) {
    launches = {launches.single * experts, launches.batched * experts};
  } else if (how == ExpertMatmul::grouped && experts > 1 &&
             (op.is_matmul() || casts_each_expert(graph, op, job))) {
    launches.batched = (1 + launches.batched) * experts - 1;
  } else if (how == ExpertMatmul::fused) {
    op.is_epilogue = op.is_elementwise() && op.input_passes == 1;
  }
  if (!op.is_matmul()) return;

  const bool is_ragged = !job.training.pads_experts;
  const int multiple = op.gradient_format ? job.training.recipe.value().token_multiple : 1;
  const int streams = how == ExpertMatmul::grouped ? grouped_streams : 0;
  op.attributes =
      ops::PerExpert{how == ExpertMatmul::sequential ? 1 : streams, is_ragged,
                     is_ragged ? (multiple - 1) / 2.0 : 0,
                     experts > 1 && (how == ExpertMatmul::grouped || how == ExpertMatmul::fused)};
}

}  // namespace

void choose_expert_kernels(Graph& graph, const LayerSpec& spec, const Job& job) {
  const bool is_eager = contains(job.framework.eager_kernels, FusedKernel::experts) &&
                        job.framework.experts.matmul != ExpertMatmul::fused;
  for (Op& op : graph.ops) {
    const Tensor slots = slots_of(graph, op);
    if (!slots) continue;
    op.of_experts = true;
    if (op.routes_tokens()) {
      op.synchronises_host = op.kind == &ops::dispatch_op && op.phase != Phase::input_gradient &&
                             waits_for_token_counts(job);
      const bool moves_tokens = op.kind == &ops::dispatch_op || op.kind == &ops::combine_op;
      if (moves_tokens && job.framework.experts.matmul == ExpertMatmul::dense)
        op.attributes = ops::OneHot();
    } else if (!op.is_collective()) {
      run_for_each_expert(graph, op, static_cast<int>(graph.local_size(slots, 1)), job);
      if (is_eager) add_eager_traffic(graph, op, spec, job.model);
    }
  }
  if (!job.training.load_averages_out) return;
  for (Tensor tensor{0}; tensor.id < length(graph.tensors); ++tensor.id) {
    if (graph.has_dim(tensor, Dimension::Meaning::expert_slot))
      graph[tensor].memory_share = std::min(1.0, 1 / job.training.expert_load);
  }
}

}  // namespace stepcast
