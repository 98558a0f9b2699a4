#pragma once

#include <any>
#include <optional>
#include <string>
#include <vector>

#include "core/collective_kind.h"
#include "core/data_type.h"
#include "core/lists.h"
#include "workload/graph/operator.h"
#include "workload/graph/placement.h"

namespace stepcast {

/// A named dimension, as an index into the graph's list. Operands match by these.
using Dim = int;
using Dims = SmallVector<Dim, 6>;
inline constexpr Dim no_dim = -1;

/// When an operator runs, in order.
enum class Phase : std::uint8_t {
  // For each micro-batch. The first two have no operators: they move saved tensors to the host.
  offload,
  reload,
  forward_gather,  ///< ZeRO 3 gathers the weights.
  forward,
  backward_gather,
  recompute,
  input_gradient,
  weight_gradient,
  backward,  ///< Has no operators. It is the last two as one block, where they are split.
  reduce,    ///< ZeRO 2 and 3 scatter the micro-batch's gradients.
  // Once a step.
  sync,                       ///< Replicas add up their gradients.
  embedding_grad_all_reduce,  ///< The first and last stages add up the tied embedding's gradient.
  upcast,                     ///< The optimizer copies 16-bit gradients to fp32.
  update,
  param_all_gather,  ///< ZeRO 1 and 2 gather the updated weights.
};
inline constexpr std::size_t phase_count = static_cast<std::size_t>(Phase::param_all_gather) + 1;

constexpr bool is_backward(Phase phase) {
  return phase >= Phase::recompute && phase <= Phase::weight_gradient;
}
/// In the other phases, collectives move activations or their gradients.
constexpr bool moves_parameters(Phase phase) {
  return phase != Phase::forward && !is_backward(phase);
}
constexpr bool is_once_a_step(Phase phase) { return phase >= Phase::sync; }

/// What a collective or a slice does to a tensor.
struct Movement {
  /// Stands for a placement's flat buffer where a dimension's position is expected.
  static constexpr int flat = -1;

  CollectiveKind kind = CollectiveKind::all_reduce;
  AxisList axes;
  /// Positions among the tensor's dimensions: the one that is gathered, and the one that is split.
  int joined = flat;
  int cut = flat;

  bool operator==(const Movement&) const = default;
};

/// How an operator's dimensions may be split, in the terms of Shardy's factors. A dimension that is
/// not named here is pass-through if the result has it. Otherwise it is a reduction, and splitting
/// it leaves the result partial. Gradient operators inherit the rule of their forward operator.
struct ShardingRule {
  Dims need_replication;
  /// Empty, or two dimensions that are split alike, such as `heads` and `kv_heads`.
  Dims same_factor;
  /// Entries of the longer of those two share those of the shorter, so it may be split further.
  bool shares_entries = false;
  /// Under a causal mask, the query and key tokens. The keys need replication, unless they are
  /// split like the queries and passed around a ring.
  Dim queries = no_dim;
  Dim keys = no_dim;
  /// A reduction that the operator's `partition` completes, so that its result is not partial.
  Dim self_reduced = no_dim;
};

/// How a sheet's operator requires an input to be placed, or places its result.
struct RequiredPlacement {
  Placement placement;
  /// Einsum-style indices, one for each dimension. A sheet's dimensions are only sizes, so its
  /// operands are matched by these instead.
  Dims indices;
};

/// One use of an operator in a graph.
struct Op {
  const Operator* kind = nullptr;
  std::string name;
  Tensors inputs;
  Tensors outputs;
  Phase phase = Phase::forward;

  ShardingRule rule;
  /// Of a type that the operator's own file chooses, and alone reads.
  std::any attributes;
  /// The forward operator that this one differentiates or recomputes, and is split like.
  int source = -1;
  /// Names, as literals, by which a policy selects it, such as Megatron's "core_attn".
  SmallVector<std::string_view, 2> tags;
  /// Not zero for a layer inside another module. Operators with one number are recomputed together.
  int inner_layer = 0;

  /// For a quantized matmul: what backward casts the result's gradient to.
  std::optional<NumberFormat> gradient_format;
  /// Not zero for projections of one input that frameworks run as one wide matmul, such as query,
  /// key and value. Those with one number go together.
  int pack = 0;
  /// How often its first input is read or written, if the framework takes several kernels for it.
  int input_passes = 1;
  /// The traffic of eager kernels around it that the graph has no operators for.
  Bytes extra_traffic;
  Movement movement;
  /// For a sheet's operator: one for each input, and then one for the result.
  std::vector<RequiredPlacement> stated;
  /// Of the result, where a sheet counts the arithmetic of a memory-bound operator.
  double flops_per_element = 0;
  GraphPart graph_part = GraphPart::neighbour;
  // Passes set the rest after sharding. The last two are as in `Task`.
  /// How often its kernels are launched, as for each of a rank's experts.
  Launches launches;
  /// It joins the kernel that computes its input, whatever their patterns.
  bool is_epilogue = false;
  bool synchronises_host = false;
  bool of_experts = false;

  template <class Attributes>
  [[nodiscard]] const Attributes& get() const {
    return std::any_cast<const Attributes&>(attributes);
  }
  [[nodiscard]] bool has_tag(std::string_view tag) const { return contains(tags, tag); }
  [[nodiscard]] bool is_matmul() const { return kind->pattern == Pattern::matmul; }
  [[nodiscard]] bool is_collective() const { return kind->pattern == Pattern::collective; }
  [[nodiscard]] bool is_elementwise() const { return kind->pattern == Pattern::elementwise; }
  [[nodiscard]] bool routes_tokens() const { return kind->routes_tokens; }
  [[nodiscard]] bool follows_producer() const {
    return kind->follows_producer || is_elementwise() || kind->pattern == Pattern::view;
  }
  /// Its attributes, as the graph hashes of stored plans include them.
  [[nodiscard]] std::string hash_text() const;
};

}  // namespace stepcast
