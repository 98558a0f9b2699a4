#pragma once

#include "workload/ops/common.h"

namespace stepcast::ops {

/// Updates the master weights and the moments in place, as in any step but the first few, where
/// the bias correction matters.
inline void apply_adam(const Values& gradient, Values& master, Values& moment1, Values& moment2) {
  constexpr double learning_rate = 0.1;
  constexpr double beta1 = 0.9;
  constexpr double beta2 = 0.95;
  constexpr double epsilon = 1e-8;
  for (int i = 0; i < length(master); ++i) {
    moment1[i] = beta1 * moment1[i] + (1 - beta1) * gradient.at(i);
    moment2[i] = beta2 * moment2[i] + (1 - beta2) * gradient[i] * gradient[i];
    master[i] -= learning_rate * moment1[i] / (std::sqrt(moment2[i]) + epsilon);
  }
}

/// (gradient, master, first moment, second moment ...) -> weight
inline constexpr Operator adam_op(
    Pattern::memory_bound, streaming_kernel, no_gradient,
    [](const Invocation& call) -> Results {
      const std::vector<Tensor>& in = call.op.inputs;
      apply_adam(call.input(0), call.state(in[1]), call.state(in[2]), call.state(in[3]));
      return {call.state(in[1])};
    },
    {.traffic =
         [](const Graph& graph, const Op& op, Tensor operand) {
           const bool is_updated = operand != op.inputs.front() && operand != op.outputs.front();
           return graph.local_bytes(operand) * (is_updated ? 2 : 1);
         },
     .joins_launch = [](const Graph&, const Op&, const Op&, bool) { return true; },
     .is_stateful = true});

}  // namespace stepcast::ops
