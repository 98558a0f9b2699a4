#include "workload/passes/gradients.h"

#include <utility>

#include "workload/ops/add.h"

namespace stepcast {

void add_gradients(Graph& graph, DataType weight_gradient_type, bool input_requires_grad) {
  Backward(graph, weight_gradient_type, input_requires_grad).run();
}

std::vector<bool> tensors_requiring_grad(const Graph& graph, bool input_requires_grad) {
  std::vector<bool> requires_grad;
  requires_grad.reserve(graph.tensors.size());
  for (const TensorInfo& tensor : graph.tensors) requires_grad.push_back(tensor.has_gradient);
  if (graph.input) requires_grad[graph.input.id] = input_requires_grad;
  for (const Parameter& each : graph.parameters) requires_grad[each.weight.id] = each.trainable;
  for (const Op& op : graph.ops) {
    const bool any =
        std::ranges::any_of(op.inputs, [&](Tensor x) -> bool { return requires_grad[x.id]; });
    for (const Tensor output : op.outputs)
      requires_grad[output.id] = any && !op.kind->stops_gradient;
  }
  return requires_grad;
}

Backward::Backward(Graph& forward, DataType weight_gradient_type, bool input_requires_grad)
    : graph(forward),
      weight_gradient_type_(weight_gradient_type),
      sums_(graph.tensors.size()),
      requires_grad_(tensors_requiring_grad(graph, input_requires_grad)) {}

void Backward::run() {
  // Operators are slow to move. Their gradients and recomputation add up to three for each.
  graph.ops.reserve(4 * graph.ops.size());
  graph.tensors.reserve(3 * graph.tensors.size());
  if (graph.output) sums_[graph.output.id] = graph.output_gradient = new_gradient(graph.output);
  // A sheet's loss stands in for its own gradient. Cross-entropy needs none.
  for (const Tensor loss : graph.losses) sums_[loss.id] = loss;
  for (int last = length(graph.ops) - 1; last >= 0; last = first_in_pack_ - 1) {
    first_in_pack_ = last_in_pack_ = last;
    const int pack = graph.ops[last].pack;
    while (pack != 0 && first_in_pack_ > 0 && graph.ops[first_in_pack_ - 1].pack == pack)
      --first_in_pack_;
    if (turn_to(last) || pack != 0) op.kind->gradient(*this);
  }
  if (graph.input) graph.input_gradient = sums_[graph.input.id];
  for (Parameter& parameter : graph.parameters) parameter.gradient = sums_[parameter.weight.id];
}

bool Backward::turn_to(int index) {
  if (std::exchange(source, index) != index) op = graph.ops[index];
  return std::ranges::any_of(op.outputs, [&](Tensor y) { return sums_[y.id] && requires_grad(y); });
}

Tensor Backward::new_gradient(Tensor primal) {
  const TensorInfo& info = graph[primal];
  NumberFormat type = info.role == Role::weight ? weight_gradient_type_ : info.type;
  if (is_quantized(type))
    type = DataType::bf16;  // Matmuls read such formats, but never write them.
  return graph.add({info.name + ".grad", info.dims, type});
}

void Backward::emit(const Tensors& primals, const Operator& kind, Tensors inputs) {
  if (std::ranges::none_of(primals, [&](Tensor x) { return requires_grad(x); })) return;
  const bool of_weight = graph[primals.front()].role == Role::weight;
  Tensors gradients(primals.size());
  std::ranges::transform(primals, gradients.begin(), [&](Tensor x) { return new_gradient(x); });
  Op& made = graph.ops.emplace_back(op);
  made.kind = &kind;
  made.name += of_weight ? ".wgrad" : ".dgrad";
  made.phase = of_weight && kind.is_deferrable ? Phase::weight_gradient : Phase::input_gradient;
  made.source = source;
  made.input_passes = 1;
  made.inputs = std::move(inputs);
  made.outputs = gradients;
  for (int i = 0; i < length(primals); ++i) contribute(primals[i], gradients[i]);
}

void Backward::contribute(Tensor primal, Tensor gradient) {
  if (!requires_grad(primal)) return;
  const Tensor earlier = std::exchange(sums_[primal.id], gradient);
  if (!earlier) return;
  const Tensor total = sums_[primal.id] = new_gradient(primal);
  const bool of_weight = graph[primal].role == Role::weight;
  graph.ops.push_back({.kind = &ops::add_op,
                       .name = graph[total].name,
                       .inputs = {earlier, gradient},
                       .outputs = {total},
                       .phase = of_weight ? Phase::weight_gradient : Phase::input_gradient,
                       .pack = op.pack,
                       .flops_per_element = op.stated.empty() ? 0.0 : 1.0});
}

}  // namespace stepcast
