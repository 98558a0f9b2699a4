#include "workload/graph/builder.h"

namespace stepcast {

void Builder::tag_since(int first, std::string_view tag) {
  for (int op = first; op < length(graph_.ops); ++op) graph_.ops[op].tags.push_back(tag);
}

Dim Builder::dim(const std::string& name, std::int64_t size, Dimension::Meaning meaning) {
  const auto known = std::ranges::find(graph_.dims, name, &Dimension::name);
  if (known != graph_.dims.end()) return static_cast<Dim>(known - graph_.dims.begin());
  graph_.dims.push_back({name, size, meaning});
  return length(graph_.dims) - 1;
}

Dims Builder::dims_of(Tensor tensor, Dim from, Dim to) const {
  Dims dims = graph_[tensor].dims;
  std::ranges::replace(dims, from, to);
  return dims;
}

Tensor Builder::data(const std::string& name, const Dims& dims) {
  return graph_.add({name, dims, DataType::index, Role::data});
}

Tensor Builder::weight(const std::string& name, const Dims& dims, MatrixDims matrix) {
  std::string whole_name = prefix_ + name;
  for (int index = 0; reuses_weights_ && index < length(graph_.parameters); ++index) {
    const Tensor earlier = graph_.parameters[index].weight;
    if (graph_[earlier].name == whole_name) return earlier;
  }
  const Tensor made = graph_.add({.name = std::move(whole_name),
                                  .dims = dims,
                                  .type = type_,
                                  .role = Role::weight,
                                  .of_experts = part_ == ModelPart::experts,
                                  .part = part_,
                                  .matrix = matrix});
  graph_.parameters.push_back({made});
  return made;
}

Tensor Builder::apply(const Operator& kind, std::string name, Tensors inputs, const Dims& result,
                      ShardingRule rule, std::any attributes) {
  const Tensor output = graph_.add({name, result, type_});
  graph_.ops.push_back({.kind = &kind,
                        .name = std::move(name),
                        .inputs = std::move(inputs),
                        .outputs = {output},
                        .rule = std::move(rule),
                        .attributes = std::move(attributes),
                        .inner_layer = inner_layer_,
                        .graph_part = graph_part_});
  return output;
}

Tensor Builder::add_output(const std::string& name, const Dims& dims, DataType type) {
  return graph_.ops.back().outputs.emplace_back(graph_.add({name, dims, type}));
}

Graph Builder::finish(Tensor output) && {
  graph_.output = output;
  return std::move(graph_);
}

}  // namespace stepcast
