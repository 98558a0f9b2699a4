#pragma once

#include "workload/ops/common.h"
#include "workload/optimizers/optimizer.h"
#include "workload/passes/matrix_update.h"

namespace stepcast::ops {

inline Results optimizer_step_values(const Invocation& call) {
  const Optimizer& optimizer = *call.op.get<const Optimizer*>();
  if (const MatrixRule* rule = matrix_rule_for(optimizer, call.graph[call.op.inputs[1]]))
    return matrix_step_values(call, *rule);
  std::vector<Values*> state(optimizer.state.size());
  for (int i = 0; i < length(state); ++i) state[i] = &call.state(call.op.inputs[2 + i]);
  Values& master = call.state(call.op.inputs[1]);
  optimizer.step(call.input(0), master, state);
  return {master};
}

inline Bytes optimizer_step_traffic(const Graph& graph, const Op& op, Tensor operand) {
  const Optimizer& optimizer = *op.get<const Optimizer*>();
  const int passes = operand == op.inputs[0] ? optimizer.gradient_passes : optimizer.state_passes;
  const bool is_summary = operand != op.inputs[0] && graph[operand].role == Role::intermediate;
  return graph.local_bytes(operand) * (operand == op.outputs[0] || is_summary ? 1 : passes);
}

/// (gradient, master weight, the optimizer's state ..., the weight's quantized copies ...,
/// any summary of a `MatrixRule`) -> weight. Its attribute is the optimizer. A module's weights
/// share one multi-tensor kernel.
inline constexpr Operator optimizer_step_op(Pattern::memory_bound, streaming_kernel, no_gradient,
                                            optimizer_step_values,
                                            {.traffic = optimizer_step_traffic,
                                             .joins_launch = [](const Graph&, const Op&, const Op&,
                                                                bool) { return true; },
                                             .is_stateful = true});

}  // namespace stepcast::ops
