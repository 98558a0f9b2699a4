#pragma once

// What each operator means, in double precision.

#include "workload/ops/array.h"

namespace stepcast {

/// An operator with one rank's inputs.
struct Invocation {
  const Graph& graph;
  const Op& op;
  Site site;
  std::vector<const Values*> inputs;

  [[nodiscard]] const Values& input(int index) const { return *inputs[index]; }
  [[nodiscard]] Frame input_frame(int index, int ranks_back = 0) const {
    return frame_of(graph, op.inputs[index], site, ranks_back);
  }
  [[nodiscard]] Frame output_frame(int index = 0) const {
    return frame_of(graph, op.outputs[index], site);
  }
  /// Whether attention's mask lets a query see a key, by their positions.
  [[nodiscard]] bool sees(int query, int key) const {
    return key <= query && (op.count == 0 || query - key < op.count);
  }
  /// What dropout multiplies the element with these indices by: the same on every rank, in every
  /// pass, and with or without sharding.
  [[nodiscard]] double dropout_factor(const std::vector<int>& indices) const;
};

/// The results of any operator that needs no other rank and no state.
std::vector<Values> evaluate(const Invocation& call);

/// The parts of `evaluate` for operators on rows, flash attention, and experts.
std::vector<Values> evaluate_on_rows(const Invocation& call);
std::vector<Values> evaluate_attention(const Invocation& call);
Values evaluate_routing(const Invocation& call);

/// A collective's result on each member, from each member's input, both in the group's order.
std::vector<Values> evaluate_collective(const Graph& graph, const Op& op,
                                        const std::vector<Values>& inputs);

/// Adam's constants, for any step but the first few, where its bias correction matters.
struct AdamConstants {
  static constexpr double learning_rate = 0.1;
  static constexpr double beta1 = 0.9;
  static constexpr double beta2 = 0.95;
  static constexpr double epsilon = 1e-8;
};

/// Updates the master weights and the moments in place.
void apply_adam(const Values& gradient, Values& master, Values& moment1, Values& moment2);

}  // namespace stepcast
