#pragma once

// Operators that are one formula on numbers, from which their gradients' values follow. The formula
// reads and writes by global indices, so it is the same however its operands are split.

#include "workload/graph/traced.h"
#include "workload/ops/common.h"

namespace stepcast::ops {

/// A rank's part of a tensor.
class Array {
 public:
  Array(const Invocation& call, Tensor tensor)
      : shard_(shard_of(call.graph, tensor, call.context)), values_(shard_.elements()) {
    for (int i = 0; i < length(shard_.dims); ++i) {
      sizes_.push_back(static_cast<int>(call.graph.dims[shard_.dims[i]].size));
      std::vector<int>& local = local_.emplace_back(std::ranges::max(along(i)) + 1, absent);
      for (int index = 0; index < shard_.size(i); ++index) local[along(i)[index]] = index;
    }
  }

  /// The global indices that the rank holds along a dimension, and the whole size of that.
  [[nodiscard]] const std::vector<int>& along(int dim_index) const {
    return shard_.indices[dim_index];
  }
  [[nodiscard]] int size(int dim_index) const { return sizes_[dim_index]; }
  /// In row-major order.
  std::vector<Traced>& values() { return values_; }
  [[nodiscard]] const LocalShard& shard() const { return shard_; }

  /// Throws std::logic_error for an element that another rank holds.
  Traced& at(std::span<const int> indices) {
    int offset = 0;
    for (int i = 0; i < length(indices); ++i) {
      const int index = local_[i].at(indices[i]);
      if (index == absent) throw std::logic_error("a formula reads another rank's element");
      offset = offset * shard_.size(i) + index;
    }
    return values_[offset];
  }
  template <class... Indices>
  Traced& operator()(Indices... indices) {
    return at(std::array<int, sizeof...(Indices)>{indices...});
  }

 private:
  static constexpr int absent = -1;

  LocalShard shard_;
  std::vector<Traced> values_;
  std::vector<int> sizes_;
  /// By dimension and global index.
  std::vector<std::vector<int>> local_;
};

using Arrays = std::vector<Array>;
/// Fills in `result`, which starts as zeros. After the operator's own inputs, `in` may have others.
using Formula = void (*)(const Op& op, Arrays& in, Array& result);

/// The first `traced` inputs are put on the tape.
inline Arrays input_arrays(const Invocation& call, Tape& tape, int traced) {
  Arrays arrays;
  for (int input = 0; input < length(call.inputs); ++input) {
    std::ranges::transform(
        call.input(input), arrays.emplace_back(call, call.op.inputs[input]).values().begin(),
        [&](double value) { return input < traced ? Traced(value, tape) : Traced(value); });
  }
  return arrays;
}

/// Further results are only what the kernel saves for itself, and stay 0.
template <Formula formula>
Results formula_values(const Invocation& call) {
  Tape unused;
  Arrays in = input_arrays(call, unused, 0);
  Array result(call, call.op.outputs[0]);
  formula(call.op, in, result);
  Results results;
  for (const Tensor output : call.op.outputs)
    results.emplace_back(call.graph.local_elements(output));
  std::ranges::transform(result.values(), results[0].begin(), &Traced::value);
  return results;
}

/// The gradients of `loss` for the first inputs, one for each of the operator's results.
template <Traced (*loss)(const Invocation&, Arrays&)>
Results loss_gradients(const Invocation& call) {
  Tape tape;
  Arrays in = input_arrays(call, tape, length(call.op.outputs));
  const std::vector<double> slopes = tape.slopes_of(loss(call, in).index());
  Results gradients(call.op.outputs.size());
  for (int input = 0; input < length(gradients); ++input) {
    for (const Traced& each : in[input].values()) gradients[input].push_back(slopes[each.index()]);
  }
  return gradients;
}

/// The formula's result, weighted by its gradient, which is the last input.
template <Formula formula>
Traced weighted_result(const Invocation& call, Arrays& in) {
  Array result(call, call.op.inputs.back());
  formula(call.op, in, result);
  Traced sum;
  for (int i = 0; i < length(result.values()); ++i)
    sum += result.values()[i] * in.back().values()[i];
  return sum;
}

/// (inputs ..., further saved results ..., dy) -> the inputs' gradients
template <Formula formula>
inline constexpr auto formula_gradients = loss_gradients<weighted_result<formula>>;

/// The gradient rule of an operator that saves its inputs, and all its results but the first.
template <const Operator& gradient_op>
void emit_formula_gradient(Backward& b) {
  b.for_each_in_pack([&] {
    Tensors saved = b.op.inputs;
    saved.insert(saved.end(), b.op.outputs.begin() + 1, b.op.outputs.end());
    saved.push_back(b.dy());
    b.emit(b.op.inputs, gradient_op, std::move(saved));
  });
}

template <Formula formula>
inline constexpr Operator formula_grad_op(Pattern::memory_bound, strided_kernel, no_gradient,
                                          formula_gradients<formula>);

/// A memory-bound kernel, with another for its gradient.
template <Formula formula>
inline constexpr Operator formula_op(Pattern::memory_bound, strided_kernel,
                                     emit_formula_gradient<formula_grad_op<formula>>,
                                     formula_values<formula>);

}  // namespace stepcast::ops
