#pragma once

#include "workload/ops/common.h"

namespace stepcast::ops {

inline Results accumulated_values(const Invocation& call) {
  Values sum = call.state(call.op.outputs[0]);
  sum.resize(call.input(0).size());
  std::ranges::transform(sum, call.input(0), sum.begin(), std::plus());
  return {sum};
}

inline Bytes accumulation_traffic(const Graph& graph, const Op& op, Tensor operand) {
  return graph.local_bytes(operand) * (operand == op.inputs.front() ? 1 : 2);
}

/// The accumulations that follow a bucket's reduce-scatter are one launch.
inline bool accumulates_together(const Graph& /*graph*/, const Op& first, const Op& op,
                                 bool /*alone*/) {
  return first.phase == op.phase && moves_parameters(op.phase);
}

/// Adds a micro-batch's gradient to its output, which lasts the whole step.
inline constexpr Operator accumulate_op(Pattern::elementwise, streaming_kernel, no_gradient,
                                        accumulated_values,
                                        {.traffic = accumulation_traffic,
                                         .joins_launch = accumulates_together,
                                         .accumulates = true,
                                         .is_stateful = true});

}  // namespace stepcast::ops
