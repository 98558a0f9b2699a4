#pragma once

#include "workload/graph/graph.h"

namespace stepcast {

/// The rule of an operator that can be split along any of its dimensions.
inline const ShardingRule pass_through;

/// Writes a module's forward pass, through the functions of workload/ops/.
class Builder {
 public:
  /// `type` is that of weights and activations.
  Builder(std::string name, DataType type) : graph_{.name = std::move(name)}, type_(type) {}
  /// Continues a graph.
  Builder(Graph graph, DataType type) : graph_(std::move(graph)), type_(type) {}

  /// From now on, weights' names start with this.
  void prefix_weights(std::string prefix) { prefix_ = std::move(prefix); }
  /// From now on, new weights belong to this part.
  void set_part(ModelPart part) { part_ = part; }
  [[nodiscard]] ModelPart part() const { return part_; }
  /// From now on, a weight's name stands for the earlier weight that has it, if there is one.
  void reuse_weights() { reuses_weights_ = true; }
  /// From now on, operators belong to this inner layer, or with 0 to none.
  void set_inner_layer(int number) { inner_layer_ = number; }
  void set_graph_part(GraphPart part) { graph_part_ = part; }
  /// Tags the operators from the index `first` on.
  void tag_since(int first, std::string_view tag);
  /// For `Op::pack`, and for dropout. Neither is ever 0.
  int new_pack() { return ++packs_; }
  int new_seed() { return ++seeds_; }

  Graph& graph() { return graph_; }
  [[nodiscard]] const Graph& graph() const { return graph_; }
  TensorInfo& operator[](Tensor tensor) { return graph_[tensor]; }

  /// The dimension of this name, which is made if it is new.
  Dim dim(const std::string& name, std::int64_t size,
          Dimension::Meaning meaning = Dimension::Meaning::feature);
  /// With `from`, if it is given, replaced by `to`.
  [[nodiscard]] Dims dims_of(Tensor tensor, Dim from = no_dim, Dim to = no_dim) const;
  [[nodiscard]] std::int64_t size_of(Dim dim) const { return graph_.dims[dim].size; }
  [[nodiscard]] Dim last_dim(Tensor tensor) const { return graph_[tensor].dims.back(); }

  Tensor input(const Dims& dims) { return graph_.input = graph_.add({"input", dims, type_}); }
  Tensor data(const std::string& name, const Dims& dims);
  Tensor weight(const std::string& name, const Dims& dims, MatrixDims matrix = {});

  /// Adds an operator with one result, which is named after it.
  Tensor apply(const Operator& kind, std::string name, Tensors inputs, const Dims& result,
               ShardingRule rule, std::any attributes = {});
  /// Gives the last operator one more result.
  Tensor add_output(const std::string& name, const Dims& dims, DataType type);

  Graph finish(Tensor output = {}) &&;

 private:
  Graph graph_;
  DataType type_;
  std::string prefix_;
  ModelPart part_ = ModelPart::mixer;
  GraphPart graph_part_ = GraphPart::neighbour;
  bool reuses_weights_ = false;
  int inner_layer_ = 0;
  int packs_ = 0;
  int seeds_ = 0;
};

}  // namespace stepcast
