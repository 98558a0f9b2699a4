#include "workload/passes/gradients.h"

#include <stdexcept>
#include <utility>

namespace stepcast {
namespace {

/// How an operator that states its placements leaves the gradient of one input: split as that
/// input, and partial on every other axis that divides the work.
Stated gradient_placement(const Op& op, int input, const Mesh& mesh) {
  Stated gradient = op.stated[input];
  const AxisList terms = std::exchange(gradient.placement.partial, {});
  for (Axis axis = 0; axis < mesh.axis_count(); ++axis) {
    const bool divides = std::ranges::any_of(
        op.stated, [&](const Stated& operand) { return operand.placement.splits_on(axis); });
    if (divides && !gradient.placement.splits_on(axis) && std::ranges::count(terms, axis) == 0)
      gradient.placement.partial.push_back(axis);
  }
  return gradient;
}

/// By tensor: whether it depends on anything that has a gradient.
std::vector<bool> varying_tensors(const Graph& graph) {
  std::vector<bool> varies;
  varies.reserve(graph.tensors.size());
  for (const TensorInfo& tensor : graph.tensors) varies.push_back(tensor.has_gradient);
  if (graph.input) varies[graph.input.id] = true;
  for (const Parameter& parameter : graph.parameters) varies[parameter.weight.id] = true;
  for (const Op& op : graph.ops) {
    varies[op.outputs.front().id] =
        std::ranges::any_of(op.inputs, [&](Tensor input) -> bool { return varies[input.id]; });
  }
  return varies;
}

class Differentiator {
 public:
  Differentiator(Graph& graph, DataType weight_gradient_type)
      : graph_(graph),
        weight_gradient_type_(weight_gradient_type),
        sums_(graph.tensors.size()),
        varies_(varying_tensors(graph)) {}

  void run() {
    if (graph_.output)
      sums_[graph_.output.id] = graph_.output_gradient = gradient_of(graph_.output);
    // A sheet's loss stands in for its own gradient. Cross-entropy needs none.
    for (const Tensor loss : graph_.losses) sums_[loss.id] = loss;
    for (int last = length(graph_.ops) - 1; last >= 0; --last) {
      if (!graph_.ops[last].stated.empty()) {
        differentiate_stated(turn_to(last));
      } else if (graph_.ops[last].kind == OpKind::einsum) {
        last = differentiate_matmuls(last);
      } else {
        differentiate(turn_to(last));
      }
    }
    if (graph_.input) graph_.input_gradient = sums_[graph_.input.id];
    for (Parameter& parameter : graph_.parameters) parameter.gradient = sums_[parameter.weight.id];
  }

 private:
  /// Returns the gradient of the forward operator's result.
  Tensor& turn_to(int op) {
    forward_ = graph_.ops[source_ = op];
    return sums_[forward_.outputs.front().id];
  }

  /// Takes a pack's matmuls together, so that their input gradients are one run of operators and
  /// their weight gradients another. Returns the first of them.
  int differentiate_matmuls(int last) {
    const int pack = graph_.ops[last].pack;
    int first = last;
    while (pack != 0 && first > 0 && graph_.ops[first - 1].pack == pack) --first;
    for (int op = last; op >= first; --op) {
      if (Tensor& dy = turn_to(op); forward_.fp8) dy = cast_to_fp8(dy);
    }
    for (const int operand : {0, 1}) {
      for (int op = last; op >= first; --op) {
        const Tensor dy = turn_to(op);
        derive({forward_.inputs[operand]}, OpKind::einsum, {dy, forward_.inputs[1 - operand]});
      }
    }
    return first;
  }

  void differentiate(Tensor dy) {
    const std::vector<Tensor>& in = forward_.inputs;
    const std::vector<Tensor>& out = forward_.outputs;
    switch (forward_.kind) {
      case OpKind::multiply:
        derive({in[0]}, forward_.kind, {dy, in[1]});
        return derive({in[1]}, forward_.kind, {dy, in[0]});
      case OpKind::add:
        for (const Tensor term : in) {
          if (graph_[term].dims == graph_[dy].dims) {
            contribute(term, dy);
          } else {
            derive({term}, OpKind::sum, {dy});
          }
        }
        return;
      case OpKind::gelu:
        return derive(in, OpKind::gelu_grad, {dy, in[0]});
      case OpKind::silu:
        return derive(in, OpKind::silu_grad, {dy, in[0]});
      case OpKind::rope:
        forward_.scale = -forward_.scale;
        [[fallthrough]];
      case OpKind::rename:
        return derive(in, forward_.kind, {dy});
      case OpKind::cast:
        if (graph_[dy].type == graph_[in[0]].type) return contribute(in[0], dy);
        return derive(in, forward_.kind, {dy});
      case OpKind::concat:
        derive({in[0]}, OpKind::narrow, {dy});
        forward_.count = static_cast<int>(graph_.dims[graph_[in[0]].dims.back()].size);
        return derive({in[1]}, OpKind::narrow, {dy});
      case OpKind::narrow:
        return derive(in, OpKind::widen, {dy});
      case OpKind::dispatch:
        return derive({in[0]}, OpKind::combine, {dy, in[1]});
      case OpKind::dispatch_gates:
        return derive(in, OpKind::gate_grad, {dy, in[0]});
      case OpKind::combine:
        return derive({in[0]}, OpKind::dispatch, {dy, in[1]});
      case OpKind::dropout:
        return derive(in, OpKind::multiply, {dy, out[1]});
      case OpKind::repeat:
        return derive(in, OpKind::repeat_grad, {dy});
      case OpKind::layer_norm:
        derive({in[1]}, OpKind::layer_norm_gain_grad, {dy, in[0]});
        return derive({in[0]}, OpKind::layer_norm_grad, {dy, in[0], in[1]});
      case OpKind::rms_norm:
        derive({in[1]}, OpKind::rms_norm_gain_grad, {dy, in[0]});
        return derive({in[0]}, OpKind::rms_norm_grad, {dy, in[0], in[1]});
      case OpKind::softmax:
      case OpKind::route:
        return derive(in, OpKind::softmax_grad, {dy, out[0]});
      case OpKind::attention:
        return derive(in, OpKind::attention_grad, {in[0], in[1], in[2], out[0], out[1], dy});
      case OpKind::embedding:
        return derive({in[0]}, OpKind::embedding_grad, {dy, in[1]});
      case OpKind::cross_entropy:
        return derive({in[0]}, OpKind::cross_entropy_grad, {in[0], in[1], out[1]});
      default:
        throw std::logic_error("no gradient rule for " + forward_.name);
    }
  }

  void differentiate_stated(Tensor dy) {
    const Op op = forward_;
    const bool is_sum = op.kind == OpKind::add || op.kind == OpKind::rename;
    for (int input = 0; dy && input < length(op.inputs); ++input) {
      const Tensor primal = op.inputs[input];
      if (!varies_[primal.id]) continue;
      if (is_sum && graph_[primal].dims == graph_[dy].dims) {
        contribute(primal, dy);
        continue;
      }
      std::vector<Tensor> inputs{dy};
      forward_.stated = {op.stated.back()};
      forward_.stated.front().placement.partial.clear();
      for (int saved = 0; saved < length(op.inputs); ++saved) {
        // A product's gradient reads the other factor, and any other function's its arguments.
        const bool is_product = op.kind != OpKind::custom && length(op.inputs) == 2;
        if (is_sum || op.kind == OpKind::rearrange || (is_product && saved == input)) continue;
        inputs.push_back(op.inputs[saved]);
        forward_.stated.push_back(op.stated[saved]);
      }
      forward_.stated.push_back(gradient_placement(op, input, graph_.mesh));
      if (op.kind == OpKind::custom) {
        // As with a matmul, the gradients take twice the forward work in all.
        forward_.cost = 2 * op.cost / length(op.inputs) *
                        local_size(op.outputs.front(), op.stated.back()) /
                        local_size(primal, op.stated[input]);
      }
      derive({primal}, is_sum ? OpKind::rename : op.kind, std::move(inputs));
    }
  }

  [[nodiscard]] double local_size(Tensor tensor, const Stated& stated) const {
    auto size = static_cast<double>(graph_.local_elements(tensor));
    for (const AxisList& axes : stated.placement.split) size /= graph_.mesh.size(axes);
    return size;
  }

  [[nodiscard]] bool is_weight(Tensor tensor) const { return graph_[tensor].role == Role::weight; }

  Tensor gradient_of(Tensor primal) {
    const TensorInfo& info = graph_[primal];
    DataType type = is_weight(primal) ? weight_gradient_type_ : info.type;
    if (type == DataType::fp8) type = DataType::bf16;  // Matmuls read fp8, but never write it.
    return graph_.add({info.name + ".grad", info.dims, type});
  }

  /// A dense layer's gradient is cast before it is gathered, and an expert's where the expert is.
  Tensor cast_to_fp8(Tensor dy) {
    const bool of_experts = graph_[forward_.inputs[1]].of_experts;
    const Tensor cast = graph_.add({graph_[dy].name + ".cast", graph_[dy].dims, DataType::fp8});
    graph_.ops.push_back({.kind = OpKind::cast,
                          .name = graph_[cast].name,
                          .inputs = {dy},
                          .outputs = {cast},
                          .phase = Phase::input_gradient,
                          .source = of_experts ? source_ : -1});
    return cast;
  }

  /// Adds an operator, with the forward one's attributes, that gives gradients of `primals`.
  void derive(const std::vector<Tensor>& primals, OpKind kind, std::vector<Tensor> inputs) {
    const bool of_weight = is_weight(primals.front());
    Op op = forward_;
    op.kind = kind;
    op.name += of_weight ? ".wgrad" : ".dgrad";
    // A gain's or a bias's gradient is too cheap to postpone, and would hold large tensors
    // meanwhile.
    const bool can_wait = of_weight && (kind == OpKind::einsum || kind == OpKind::embedding_grad);
    op.phase = can_wait ? Phase::weight_gradient : Phase::input_gradient;
    op.source = source_;
    op.sweeps = 1;
    op.inputs = std::move(inputs);
    op.outputs.clear();
    for (const Tensor primal : primals) op.outputs.push_back(gradient_of(primal));
    graph_.ops.push_back(op);
    for (int i = 0; i < length(primals); ++i) contribute(primals[i], op.outputs[i]);
  }

  /// A tensor with several consumers gets the sum of their gradients.
  void contribute(Tensor primal, Tensor gradient) {
    Tensor& sum = sums_[primal.id];
    if (sum) {
      const Tensor total = gradient_of(primal);
      graph_.ops.push_back({OpKind::add,
                            graph_[total].name,
                            {sum, gradient},
                            {total},
                            is_weight(primal) ? Phase::weight_gradient : Phase::input_gradient});
      graph_.ops.back().pack = forward_.pack;
      graph_.ops.back().cost = forward_.stated.empty() ? 0 : 1;
      gradient = total;
    }
    sum = gradient;
  }

  Graph& graph_;
  DataType weight_gradient_type_;
  std::vector<Tensor> sums_;
  std::vector<bool> varies_;
  int source_ = 0;
  Op forward_;
};

}  // namespace

void add_gradients(Graph& graph, DataType weight_gradient_type) {
  Differentiator(graph, weight_gradient_type).run();
}

}  // namespace stepcast
