#pragma once

// The ways to split one operator, from one rule: each axis of the mesh splits one of the operator's
// indices, or none. Operands are split along the indices that they have, and a result is partial on
// the axes of those that it lacks. The same splits serve the operator's gradients.
//
// For mk,kn->mn, axis 0 on m and axis 1 on k gives S0R+P1 = S0S1 x S1R. Then dX = dY W lacks
// nothing that is split, and dW = X dY lacks m, so it is partial on axis 0.

#include "workload/passes/splits.h"

namespace stepcast {

/// How one operator is split. Here and below, the graph is unsharded but has its mesh.
struct OpStrategy {
  Splits splits;
  /// For an addition: the axes on which its inputs, and so its result, are partial sums.
  AxisList partial_inputs;

  /// `op` is the operator, or one that has it as its `source`.
  [[nodiscard]] Placement input(const Graph& graph, const Op& op, int input) const;
  [[nodiscard]] Placement result(const Graph& graph, const Op& op, Tensor output) const;
  /// The inputs, and then the first result.
  [[nodiscard]] std::vector<Placement> operands(const Graph& graph, const Op& op) const;

  bool operator==(const OpStrategy&) const = default;
};

/// The axes that may split a tensor with these dimensions, the slowest first. Expert tensors have
/// their own axes, which re-factor the same ranks. The pipeline's axis and those of size 1 are
/// never among them.
AxisList usable_axes(const Graph& graph, const Dims& dims);

struct StrategyOptions {
  /// Whether to list both S01 and S10, which cost the operator the same but differ in resharding.
  bool any_order = false;
  /// Whether an addition may take partial sums.
  bool partial_terms = false;
};

/// The unsplit one comes first, unless the operator routes tokens to experts: then there is one
/// strategy, in which each rank routes tokens of its own.
std::vector<OpStrategy> strategies_of(const Graph& graph, const Op& op,
                                      const StrategyOptions& options = {});

/// Whether `strategies_of` would give it, with all options.
bool is_legal(const Graph& graph, const Op& op, const OpStrategy& strategy);

/// The strategy that takes an input as it is placed, as far as the operator can.
OpStrategy following(const Graph& graph, const Op& op, int input, const Placement& placement);

/// The reverse of `operands`. It may not be legal, nor give the same operands back.
OpStrategy strategy_with(const Graph& graph, const Op& op, const std::vector<Placement>& operands);

/// The number of parts into which a causal operator's queries are split, or 1 for other operators.
int causal_parts(const Graph& graph, const Op& op, const OpStrategy& strategy);

}  // namespace stepcast
