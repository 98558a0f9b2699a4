#pragma once

#include "workload/graph/graph.h"
#include "workload/optimizers/optimizer.h"
#include "workload/training.h"

namespace stepcast {

struct OptimizerOptions {
  /// Without one, each gradient is added straight to its weight.
  const Optimizer* optimizer = nullptr;
  /// 1 shards the optimizer's state, 2 the gradients too, 3 the weights too.
  int zero = 0;
  /// The axes that ZeRO shards over, for dense weights and for the experts'.
  AxisList replicas;
  AxisList expert_replicas;
  /// Hybrid sharding: the dp axis, and the two that count its ranks within and across groups.
  AxisList dp;
  AxisList dp_regrouped;
  /// The pipeline's axis, if another stage holds the tied embedding too or, when `mirrored`, all.
  AxisList tied_across;
  bool mirrored = false;
  /// The module uses a tied weight that another module on the same rank stores and updates.
  bool borrows_tied = false;
  bool fp32_gradient_copy = false;
  bool keeps_gradient_copy = false;
  /// The type in which gradients are accumulated over the step.
  DataType sum_type = DataType::fp32;
  /// Gradients of a narrower type wait in a buffer of their own before they join the sum.
  bool buffers_gradients = false;
  /// Ranks along these hold different experts, so they never add up those gradients.
  AxisList expert_axes;
  /// A weight that is split on some of the replicas' axes is still sharded on the others.
  bool shards_split_weights = false;
  /// As in `Training`.
  std::vector<DataType> moment_types;
  MasterWeights master_weights = MasterWeights::fp32;
  /// How many modules like this one a stage holds, over whose matrices Muon balances its work.
  double modules_on_stage = 1;
  /// Hybrid sharding of the experts, as `dp` and `dp_regrouped`.
  AxisList expert_dp;
  AxisList expert_dp_regrouped;
  /// The type in which quantized weights are gathered after their update, if not in their own.
  std::optional<DataType> gathered_type;
  /// Under ZeRO 3, a weight's shard is its fp32 master, which is cast when it is gathered.
  bool stores_only_master = false;
  /// Otherwise ZeRO 3 keeps the gathered weights from the forward to the backward pass.
  bool gathers_twice = true;
  /// Otherwise the gradients are all-reduced, and each rank then keeps its part.
  bool scatters_gradients = true;
  /// Under ZeRO 3, weights are gathered, and their gradients reduced, one at a time.
  bool gathers_each_weight = false;
};

/// Adds gradient accumulation, reductions and the optimizer step to a sharded graph. A frozen
/// weight gets none of them, but ZeRO 3 still shards it.
///
/// ZeRO only places the state; `reshard` finds the collectives. At level 1, the accumulated
/// gradient is partial on dp and the state is flat on dp, so a reduce-scatter appears before
/// the update, and an all-gather after it.
void add_optimizer(Graph& graph, const OptimizerOptions& options);

}  // namespace stepcast
