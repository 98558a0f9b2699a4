#pragma once

// The definition of an operator. Each is a constant in a file of workload/ops/, beside the function
// that adds it to a graph and gives its sharding rule. Passes read these definitions, and there is
// no list of them. See ops/activation.h for a small example.

#include <concepts>
#include <vector>

#include "workload/graph/tensor.h"
#include "workload/launches.h"
#include "workload/program/program.h"

namespace stepcast {

class Backward;
class Splits;
struct Graph;
struct Invocation;
struct Op;
struct TensorInfo;

/// A tensor's numbers in row-major order, whatever its format.
using Values = std::vector<double>;
/// One for each output of an operator.
using Results = std::vector<Values>;

/// How an operator fuses with its neighbours.
enum class Pattern : std::uint8_t {
  view,          ///< Takes no launch, time or memory.
  elementwise,   ///< Can join the kernel before it. Otherwise it is like `memory_bound`.
  memory_bound,  ///< Starts a kernel, which elementwise operators of the same size can join.
  norm,          ///< Memory-bound, and also takes in a bias or a quantizing cast.
  matmul,        ///< Takes in an addition to its result, as an epilogue.
  opaque,        ///< A hand-written kernel, such as flash attention, that nothing joins.
  collective,    ///< Runs on the network.
};

/// The optional parts of a definition. The defaults describe an ordinary operator.
struct OperatorTraits {
  /// The memory traffic for one operand, if it isn't read or written whole, and once.
  Bytes (*traffic)(const Graph&, const Op&, Tensor operand) = nullptr;
  /// Whether `op` joins the launch of `first`, the same operator, which may still be `alone` there.
  bool (*joins_launch)(const Graph&, const Op& first, const Op& op, bool alone) = nullptr;
  /// Whether this use of it is a view, for an operator that isn't always one.
  bool (*is_view)(const Graph&, const Op&) = nullptr;
  /// Replaces `add_split_op` for an operator that isn't linear in a split dimension, and so needs
  /// several local operators with communication between them.
  Tensors (*partition)(Graph&, const Op&, const std::vector<TensorInfo>& results,
                       const Splits&) = nullptr;
  /// The attribute that a stored plan's graph hash covers, beside the operands' shapes.
  int (*hashed_attribute)(const Op&) = nullptr;
  /// What stands between its inputs in a sharding plan.
  const char* infix = ", ";

  /// It adds its inputs, so they may be partial sums.
  bool is_sum = false;
  /// It adds a gradient to the step's total.
  bool accumulates = false;
  /// Its operands may lack dimensions, so its gradient reads more elements than it writes.
  bool broadcasts = false;
  /// A nonlinearity, whose result a fused kernel recomputes instead of saving it.
  bool is_activation = false;
  /// It sums over a dimension that can be split, which leaves its result partial.
  bool has_reduction = false;
  /// Like an elementwise operator, it is best split as its input already is.
  bool follows_producer = false;
  /// It moves a rank's own tokens into the experts' slots, or back. The first dimension that needs
  /// replication counts the ranks' groups of tokens, and the last input is the gates.
  bool routes_tokens = false;
  /// As a weight's gradient, it is worth postponing in a zero-bubble schedule. Those of gains and
  /// biases are not: they are cheap, and would keep large tensors alive.
  bool is_deferrable = false;
  /// Its results need no gradient, so none passes through it.
  bool stops_gradient = false;
  /// It takes what it needs from a rank's part of a weight, so the weight needn't be split as
  /// finely as its other operands. Such a weight's gradient is partial on the further axes.
  bool indexes_weights = false;
  /// The kernel that reads its result in the backward pass computes it again, so it is never saved.
  bool is_always_recomputed = false;
  /// It reads only its first input as a value, and updates the rest through `Invocation::state`.
  bool is_stateful = false;
  KernelCount kernels;
};

/// A function that a definition must give. Neither `nullptr` nor `{}` converts to it.
template <class Function>
class Required {
 public:
  template <std::convertible_to<Function*> Given>
    requires(!std::is_null_pointer_v<Given>)
  constexpr Required(Given given) : function_(given) {}
  constexpr operator Function*() const { return function_; }

 private:
  Function* function_;
};

struct Operator : OperatorTraits {
  /// The kernel that it launches, with its FLOPs, given the launch's total memory traffic.
  using KernelRule = Required<Kernel(const Graph&, const Op&, Bytes traffic)>;
  /// Emits the operators that compute its inputs' gradients.
  using GradientRule = Required<void(Backward&)>;
  /// Its meaning on one rank's numbers, which `verify` runs.
  using Evaluator = Required<Results(const Invocation&)>;

  constexpr Operator(Pattern fusion_pattern, KernelRule kernel_rule, GradientRule gradient_rule,
                     Evaluator evaluator, OperatorTraits traits = {})
      : OperatorTraits(traits),
        pattern(fusion_pattern),
        kernel(kernel_rule),
        gradient(gradient_rule),
        evaluate(evaluator) {}

  Pattern pattern;
  KernelRule kernel;
  GradientRule gradient;
  Evaluator evaluate;
};

}  // namespace stepcast
