#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "core/collective_kind.h"
#include "core/mesh.h"
#include "workload/graph/placement.h"

namespace stepcast {

/// A named dimension, by its place in the graph's list.
using Dim = int;
using Dims = std::vector<Dim>;

/// A tensor, by its place in the graph's list.
struct Tensor {
  int id = -1;

  explicit operator bool() const { return id >= 0; }
  constexpr auto operator<=>(const Tensor&) const = default;
};

/// Operands match by the names of their dimensions. A "row" is a tensor's last dimension.
enum class OpKind : std::uint8_t {
  // Models are written with these.
  einsum,  ///< (a, b): their product, summed over the dimensions that the result lacks.
  add,
  multiply,
  gelu,
  silu,
  cast,
  dropout,     ///< (x) -> (y, mask)
  rope,        ///< Rotates each row by its token's position, times `scale`.
  rename,      ///< The same values in the same order, under other dimensions.
  repeat,      ///< Repeats each entry of one dimension to fill the linked one.
  layer_norm,  ///< (x, gain)
  rms_norm,    ///< (x, gain)
  softmax,     ///< Causal, of `scale` times the scores [batch, heads, seq, key].
  attention,   ///< Causal. (q, k, v) -> (context, log-sum-exp)
  concat,      ///< Joins two tensors' rows.
  narrow,      ///< The part of each row from `count` on that fills the result's.
  route,       ///< (logits): a softmax over each row's `count` largest, and 0 for the others.
  dispatch,    ///< (x, gates): each rank's tokens, sorted into its [group, expert, slot, hidden].
  dispatch_gates,  ///< (gates): the gate of the token in each [group, expert, slot].
  combine,         ///< (slots, gates): the reverse, adding up each token's experts.
  embedding,       ///< (table, ids)
  cross_entropy,   ///< (logits, labels) -> (`scale` times the summed loss, log-sum-exp)

  // The gradient pass adds these. `dy` is the gradient of the forward operator's result.
  sum,                   ///< Over the dimensions that the result lacks.
  gelu_grad,             ///< (dy, x)
  silu_grad,             ///< (dy, x)
  repeat_grad,           ///< (dy)
  layer_norm_grad,       ///< (dy, x, gain)
  rms_norm_grad,         ///< (dy, x, gain)
  layer_norm_gain_grad,  ///< (dy, x)
  rms_norm_gain_grad,    ///< (dy, x)
  softmax_grad,          ///< (dy, y)
  attention_grad,        ///< (q, k, v, context, log-sum-exp, dy) -> (dq, dk, dv)
  widen,                 ///< (dy): each row from `count` on in the result's, amid zeros.
  gate_grad,             ///< (dy, gates): the reverse of `dispatch_gates`.
  embedding_grad,        ///< (dy, ids)
  cross_entropy_grad,    ///< (logits, labels, log-sum-exp)

  // Sharding adds these.
  row_max,          ///< (logits)
  row_exp_sum,      ///< (logits, max)
  row_pick,         ///< (logits, labels): the label's logit, or 0 if another rank has it.
  log_loss,         ///< (max, exp-sum, picked), with the results of `cross_entropy`.
  merge_attention,  ///< Two (context, log-sum-exp) pairs over different keys, into one.
  slice,            ///< Keeps this rank's part.
  collective,

  // The optimizer pass adds these.
  accumulate,  ///< Adds its input to its output, which lasts the whole step.
  adam,        ///< (gradient, master, first moment, second moment ...) -> weight

  // Sheets add these. They have a cost, but no meaning on numbers.
  pointwise,
  rearrange,  ///< Reshapes, joins, repeats or cuts, so its gradient needs no saved input.
  custom,
};

/// When an operator runs, in order.
enum class Phase : std::uint8_t {
  // For each micro-batch. The first two have no operators: they move saved tensors to the host.
  offload,
  reload,
  forward_gather,  ///< ZeRO 3 collects the weights.
  forward,
  backward_gather,
  recompute,
  input_gradient,
  weight_gradient,
  backward,  ///< Has no operators. Where the last two are blocks apart, this is both as one.
  reduce,    ///< ZeRO 2 and 3 scatter the micro-batch's gradients.
  // Once a step.
  sync,                       ///< Replicas add up their gradients.
  embedding_grad_all_reduce,  ///< The first and last stages add up the tied embedding's gradient.
  upcast,                     ///< The optimizer copies 16-bit gradients to fp32.
  update,
  param_all_gather,  ///< ZeRO 1 and 2 collect the updated weights.
};
inline constexpr std::size_t phase_count = static_cast<std::size_t>(Phase::param_all_gather) + 1;

constexpr bool is_backward(Phase phase) {
  return phase >= Phase::recompute && phase <= Phase::weight_gradient;
}
constexpr bool is_once_a_step(Phase phase) { return phase >= Phase::sync; }

/// What a `collective` or a `slice` moves.
struct Movement {
  /// Stands for a placement's flat buffer where a dimension's place is expected.
  static constexpr int flat = -1;

  CollectiveKind kind = CollectiveKind::all_reduce;
  AxisList axes;
  /// Places among the tensor's dimensions: the one that is joined, and the one that is cut.
  int joined = flat;
  int cut = flat;

  bool operator==(const Movement&) const = default;
};

/// How an operator from a sheet wants an input, or leaves its result.
struct Stated {
  Placement placement;
  /// An einsum matches its operands by these, instead of by their dimensions. Under a sharding
  /// plan, every operator does.
  std::vector<int> letters;
};

struct Op {
  OpKind kind = OpKind::add;
  std::string name;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  Phase phase = Phase::forward;

  /// Dimensions that a rank must hold whole.
  Dims whole;
  /// Empty, or two dimensions that are split alike, such as `heads` and `kv_heads`.
  Dims linked;
  /// The forward operator that this one differentiates or repeats, and is split like.
  int source = -1;
  /// Between the scores and the context: what selective recomputation repeats.
  bool attention_core = false;
  /// Not zero for a layer inside another module. Operators with one number are recomputed together.
  int inner_layer = 0;

  double scale = 1;
  /// For attention, the window: how many tokens a query sees, or 0 for all. Otherwise, see the
  /// kind.
  int count = 0;
  /// An einsum whose operands are cast to fp8.
  bool fp8 = false;
  /// Not zero if the operator drops values. Operators with one seed drop the same ones.
  int dropout_seed = 0;
  /// Not zero for projections of one input that frameworks run as one wide matmul, such as query,
  /// key and value. Those with one number go together.
  int pack = 0;
  /// How often it reads or writes its first input, if the framework takes several kernels for it.
  int sweeps = 1;
  /// In ring attention: how many ranks back these keys and values came from.
  int ring_step = 0;
  Movement movement;
  /// Empty, or one for each input and then one for the result.
  std::vector<Stated> stated;
  /// Arithmetic for each element of the result, where a sheet counts it.
  double cost = 0;
};

/// Moves a rank's own tokens, or their gates, into the experts' slots or back.
constexpr bool routes_tokens(OpKind kind) {
  return kind == OpKind::dispatch || kind == OpKind::dispatch_gates || kind == OpKind::combine ||
         kind == OpKind::gate_grad;
}

/// Each result depends only on the inputs at the same index.
constexpr bool is_elementwise(OpKind kind) {
  switch (kind) {
    case OpKind::add:
    case OpKind::multiply:
    case OpKind::gelu:
    case OpKind::silu:
    case OpKind::cast:
    case OpKind::dropout:
    case OpKind::gelu_grad:
    case OpKind::silu_grad:
    case OpKind::accumulate:
    case OpKind::pointwise:
      return true;
    default:
      return false;
  }
}

}  // namespace stepcast
