#pragma once

#include <optional>

#include "workload/plan/op_strategy.h"
#include "workload/plan/reshard_paths.h"

namespace stepcast {

/// How one module is sharded: the annotations, from which all other placements are propagated.
struct Strategy {
  Mesh mesh;
  /// By tensor: its placement when the forward pass reads it. Weights, data and the module's
  /// input and output must be annotated. For activations it is optional.
  std::vector<std::optional<Placement>> annotations;
  /// Flash attention passes keys around these axes instead of gathering them.
  AxisList ring;
  /// See `Graph::zigzag_parts`.
  int zigzag_parts = 1;
  /// The expert axes over the ranks that hold tokens. Each rank dispatches its tokens into the one
  /// `group` that it has on these axes.
  AxisList token_groups;
  /// The placements of the gradients at the module's ends, if not those of the output and input.
  std::optional<Placement> output_gradient_annotation;
  std::optional<Placement> input_gradient_annotation;
  /// A weight that is split on one of these is gathered ahead of each pass, and its gradient is
  /// scattered behind it, as under ZeRO 3.
  AxisList replicas;
  /// Whether the consumers of a tensor share one resharding, and its axes one collective.
  bool shares_collectives = true;
  bool joins_axes = true;
  /// From a sharding plan, by operator. Those with a `source` have its strategy, not their own.
  std::vector<OpStrategy> planned;
  ReshardPaths routes;
};

/// Input and weight gradients are one pass, and share what it gathers.
inline Phase pass_of(Phase phase) { return std::min(phase, Phase::input_gradient); }

/// Annotates each weight and data tensor with the placement that its first reader's plan needs.
void assign_input_shardings(const Graph& whole, Strategy& strategy);

/// The graph that each rank runs, from the unsharded graph with its gradients.
///
/// A forward operator is split like its weights, then like its other inputs, then like its
/// result's annotation. A backward operator is split like its forward one. Wherever a tensor isn't
/// placed as a consumer needs it, `reshard` brings it there, once for all consumers. A gathered
/// copy serves one pass only, so backward saves the shard and gathers it again. An operator
/// from a sheet states its placements itself, and a plan overrules all of these.
///
/// With x [seq: tp, hidden] and w [hidden, ffn: tp], einsum(x, w) is split over {ffn: tp}. So x is
/// all-gathered; and backward's dx, partial on tp, is reduce-scattered for x's producer.
Graph shard(const Graph& whole, const Strategy& strategy);

/// How `shard` splits each operator, for a strategy without a plan and a graph that is not a
/// sheet's.
std::vector<OpStrategy> propagated_strategies(const Graph& whole, const Strategy& strategy);

}  // namespace stepcast
