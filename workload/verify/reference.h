#pragma once

#include <compare>
#include <map>
#include <string>

#include "workload/graph/values.h"
#include "workload/job.h"
#include "workload/layers/modules.h"

namespace stepcast {

/// Names a weight, or some state of one, within the whole model.
struct StateKey {
  int position = 0;
  std::string name;

  /// The tied weight is the embedding's, wherever it is used.
  static StateKey of(const Graph& graph, Tensor tensor, int position) {
    return {graph[tensor].tied ? 0 : position, graph[tensor].name};
  }
  auto operator<=>(const StateKey&) const = default;
};

using State = std::map<StateKey, Values>;

/// The unsharded inputs of a training step: random weights, the optimizer's state as in
/// mid-training, and a global batch.
struct StepInputs {
  State weights;
  /// Each under its weight's name, a dot and its own.
  State optimizer_state;
  /// By the names of the data tensors.
  std::map<std::string, Values> data;
};

/// The job on one device, evaluated straight from its graphs: the whole batch at once, with no
/// program, pipeline, recomputation or collective.
class Reference {
 public:
  struct Result {
    double loss = 0;
    /// Of the weights that train.
    State gradients;
    /// All weights, after the optimizer's step.
    State updated;
  };

  explicit Reference(const Job& job);

  [[nodiscard]] StepInputs random_inputs(std::uint64_t seed) const;
  [[nodiscard]] double loss(const StepInputs& inputs) const;
  [[nodiscard]] Result loss_and_gradients(const StepInputs& inputs) const;

  /// The largest disagreement, relative to the gradients' size, between a weight's gradient and
  /// the slope of the loss along a random direction in that weight. An indexer has a loss of its
  /// own, and is left out.
  [[nodiscard]] double finite_difference_error(std::uint64_t seed) const;

 private:
  /// By position and tensor.
  using Tape = std::vector<std::vector<Values>>;

  [[nodiscard]] const Graph& graph_at(int position) const {
    return modules_[modules_.base_at(position)];
  }
  [[nodiscard]] Tape forward(const StepInputs& inputs) const;
  [[nodiscard]] State updated_weights(const StepInputs& inputs, const State& gradients) const;
  [[nodiscard]] double loss_of(const Tape& tape) const;
  void run_pass(int position, bool backward, std::vector<Values>& values) const;

  Job job_;
  Modules modules_;
};

}  // namespace stepcast
