#pragma once

#include "workload/graph/graph.h"

namespace stepcast {

/// Appends the backward pass to a forward graph. Whatever it reads of the forward pass is what
/// the module saves. For y = einsum(x, w) it adds dx = einsum(dy, w) as an input gradient, and
/// dw = einsum(dy, x), of type `weight_gradient_type`, as a weight gradient. Only what depends on a
/// trainable weight, or on an input that requires one, gets a gradient.
void add_gradients(Graph& graph, DataType weight_gradient_type, bool input_requires_grad = true);

/// By tensor of a forward graph: whether it gets a gradient.
std::vector<bool> tensors_requiring_grad(const Graph& graph, bool input_requires_grad);

/// The gradient pass, as an operator's gradient rule sees it.
class Backward {
 public:
  Backward(Graph& forward, DataType weight_gradient_type, bool input_requires_grad);
  void run();

  Graph& graph;
  /// A copy of the forward operator, whose attributes the emitted ones inherit, and its index.
  Op op;
  int source = -1;

  [[nodiscard]] Tensor in(int input) const { return op.inputs[input]; }
  [[nodiscard]] Tensor out(int output) const { return op.outputs[output]; }
  /// The gradient of an output. With several outputs, some may have none.
  Tensor& dy(int output = 0) { return sums_[out(output).id]; }
  [[nodiscard]] bool requires_grad(Tensor tensor) const { return requires_grad_[tensor.id]; }

  /// Adds an operator whose results are gradients of `primals`, unless none of them requires one.
  void emit(const Tensors& primals, const Operator& kind, Tensors inputs);
  /// Adds a term to the gradient of `primal`, which is the sum over its consumers.
  void contribute(Tensor primal, Tensor gradient);

  /// Turns to each operator of the current pack that has a gradient, from the last to the first.
  template <class Visit>
  void for_each_in_pack(Visit visit) {
    for (int member = last_in_pack_; member >= first_in_pack_; --member) {
      if (turn_to(member)) visit();
    }
  }

 private:
  /// Returns whether any of its outputs has a gradient.
  bool turn_to(int index);
  Tensor new_gradient(Tensor primal);

  DataType weight_gradient_type_;
  /// By forward tensor.
  Tensors sums_;
  std::vector<bool> requires_grad_;
  int first_in_pack_ = 0;
  int last_in_pack_ = 0;
};

}  // namespace stepcast
