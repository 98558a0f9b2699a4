#pragma once

// Updates that need each weight matrix as a whole, such as Muon's. See `MatrixRule`.

#include "workload/graph/values.h"
#include "workload/optimizers/optimizer.h"

namespace stepcast {

/// Null if the optimizer updates this weight element by element.
const MatrixRule* matrix_rule_for(const Optimizer& optimizer, const TensorInfo& weight);

/// A weight, or its gradient, as `count` matrices.
struct Matrices {
  Matrices(const Graph& graph, Tensor weight);

  std::int64_t count;
  std::int64_t rows;
  std::int64_t columns;

  /// The entries of one matrix's summary, and of its state.
  [[nodiscard]] std::int64_t summary_size(const MatrixRule& rule) const {
    return rule.is_factored ? rows + columns : rows * columns;
  }
};

/// Some elements of a weight, on numbers.
struct MatrixElements {
  const MatrixRule& rule;
  Matrices matrices;
  /// Each one's offset in the whole weight, or -1 for padding.
  std::vector<std::int64_t> offsets;
  const Values& gradient;
  /// One for each, or if it is factored that of all the matrices.
  Values& state;

  /// Their part of all the matrices' summaries.
  [[nodiscard]] Values summary() const;
  /// Takes the sum of those parts over the whole weight.
  void update(Values summary, Values& master) const;
};

/// One weight's operands.
struct MatrixUpdate {
  const MatrixRule* rule = nullptr;
  Tensor weight;
  Tensor gradient;
  Tensor state;
  /// Set by `add_summaries`.
  Tensor summary;
};

/// Gives a state tensor, which is placed as the gradient, the dimensions of a factored state.
void make_factored(Graph& graph, Tensor weight, Tensor state);

/// Adds the operators that leave each update's summary ready. Under ZeRO, each matrix that has to
/// be gathered goes to one of the replicas. They are dealt out with those of the other modules of
/// the stage, which are taken to be `modules` in all, and like this one.
void add_summaries(Graph& graph, std::span<MatrixUpdate> updates, double modules);

/// The values of an optimizer step whose last input is a summary.
Results matrix_step_values(const Invocation& call, const MatrixRule& rule);

}  // namespace stepcast
