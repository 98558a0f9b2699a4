#pragma once

// What an operator's file needs, with the parts that many definitions share.

#include <cmath>
#include <numeric>
#include <stdexcept>

#include "workload/graph/builder.h"
#include "workload/graph/values.h"
#include "workload/passes/gradients.h"

namespace stepcast::ops {

/// A memory-bound kernel that reduces rows, transposes, gathers, or reads strided slices. Its
/// arithmetic counts only if a sheet states it.
inline Kernel strided_kernel(const Graph& graph, const Op& op, Bytes traffic) {
  if (op.flops_per_element == 0) return Roofline{.traffic = traffic, .streams = false};
  const auto elements = static_cast<double>(graph.local_elements(op.outputs.front()));
  return Roofline{{op.flops_per_element * elements}, graph.sheet_type(), traffic, false};
}

/// A memory-bound kernel that only streams through contiguous memory.
inline Kernel streaming_kernel(const Graph& graph, const Op& op, Bytes traffic) {
  Kernel kernel = strided_kernel(graph, op, traffic);
  std::get<Roofline>(kernel).streams = true;
  return kernel;
}

/// The traffic of an operator that reads of its first input only what it returns.
inline Bytes gather_traffic(const Graph& graph, const Op& op, Tensor operand) {
  return graph.local_bytes(operand == op.inputs.front() ? op.outputs.front() : operand);
}

/// For an operator that only passes add, after the gradients have been derived.
inline void no_gradient(Backward& b) { throw std::logic_error(b.op.name + " has no gradient"); }

inline Results copy_values(const Invocation& call) { return {call.input(0)}; }

/// The inputs, without the optional ones that are absent.
inline Tensors present(Tensors inputs) {
  erase_all(inputs, Tensor());
  return inputs;
}

/// The indices of the `count` largest values. Of equal ones, the earlier go first.
template <class Scores>
std::vector<int> largest(const Scores& scores, int count) {
  std::vector<int> best(scores.size());
  std::iota(best.begin(), best.end(), 0);
  std::ranges::stable_sort(best, std::greater(), [&](int index) { return scores[index]; });
  best.resize(std::min(count, length(best)));
  return best;
}

inline int int_attribute(const Op& op) { return op.get<int>(); }

}  // namespace stepcast::ops
