#include "workload/passes/expert_kernels.h"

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

/// For an operator between the dispatch and the combine, on a rank with so many experts.
void run_for_each_expert(const Graph& graph, Op& op, int experts, const Job& job) {
  const ExpertMatmul how = job.framework.experts.matmul;
  const bool quantizes = op.kind == &ops::cast_op && ops::quantizes(graph, op);
  Launches& launches = op.launches;
  if (how == ExpertMatmul::sequential) {
    launches = {launches.single * experts, launches.batched * experts};
  } else if (how == ExpertMatmul::grouped && experts > 1 && (op.is_matmul() || quantizes)) {
    launches.batched = (1 + launches.batched) * experts - 1;
  } else if (how == ExpertMatmul::fused) {
    op.is_epilogue = op.is_elementwise() && op.input_passes == 1;
  }
  if (!op.is_matmul()) return;

  const bool is_ragged = !job.training.pads_experts;
  const int multiple = op.gradient_format ? job.training.recipe.value().token_multiple : 1;
  const int streams = how == ExpertMatmul::grouped ? grouped_streams : 0;
  op.attributes = ops::PerExpert{how == ExpertMatmul::sequential ? 1 : streams, is_ragged,
                                 is_ragged ? (multiple - 1) / 2.0 : 0,
 experts > 1 && (how == ExpertMatmul::grouped || how == ExpertMatmul::fused)};
}

}  // namespace

void choose_expert_kernels(Graph& graph, const Job& job) {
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
    }
  }
  if (!job.training.load_averages_out) return;
  for (Tensor tensor{0}; tensor.id < length(graph.tensors); ++tensor.id) {
    if (graph.has_dim(tensor, Dimension::Meaning::expert_slot))
      graph[tensor].memory_share = std::min(1.0, 1 / job.training.expert_load);
  }
}

}  // namespace stepcast
