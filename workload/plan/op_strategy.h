#pragma once

// The ways to split one operator, from one rule: each axis of the mesh splits one of the operator's
// indices, or none. Operands are split along the indices that they have, and a result is partial on
// the axes of those that it lacks. The same splits serve the operator's gradients.
//
// For mk,kn->mn, axis 0 on m and axis 1 on k gives S0R+P1 = S0S1 x S1R. Then dX = dY W lacks
// nothing that is split, and dW = X dY lacks m, so it is partial on axis 0.

#include "workload/passes/splits.h"

namespace stepcast {

/// In these functions, the graph is whole but has its mesh.
struct OpStrategy {
  Splits splits;
  /// For an addition: axes on which it takes partial sums, and leaves them so.
  AxisList terms;

  /// `op` is the operator, or one that has it as its `source`.
  [[nodiscard]] Placement input(const Graph& graph, const Op& op, int input) const;
  [[nodiscard]] Placement result(const Graph& graph, const Op& op, Tensor output) const;
  /// The inputs, and then the first result.
  [[nodiscard]] std::vector<Placement> operands(const Graph& graph, const Op& op) const;

  bool operator==(const OpStrategy&) const = default;
};

/// The axes that may split a tensor with these dimensions, the slowest first. Experts regroup the
/// ranks, and have their own. The pipeline's axis and those of size 1 are never among them.
AxisList usable_axes(const Graph& graph, const Dims& dims);

struct StrategyOptions {
  /// Both S01 and S10. They cost an operator the same, and differ only to its neighbours.
  bool any_order = false;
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

/// Flash attention's query parts, whose causal work must be balanced. Otherwise 1.
int causal_parts(const Graph& graph, const Op& op, const OpStrategy& strategy);

}  // namespace stepcast
