#pragma once

#include <span>
#include <string>
#include <vector>

#include "workload/graph/op.h"
#include "workload/graph/placement.h"
#include "workload/model_part.h"

namespace stepcast {

struct Dimension {
  /// What an index along it identifies.
  enum class Meaning : std::uint8_t { feature, sample, token, expert_slot };

  std::string name;
  std::int64_t size = 1;
  Meaning meaning = Meaning::feature;
  /// The mesh axis on which Megatron's sharding splits weights along it, if any.
  std::string_view weight_axis;
};

enum class Role : std::uint8_t {
  intermediate,
  data,  ///< Token ids, labels and positions, from the data loader.
  // The rest outlive a micro-batch.
  weight,
  gradient,
  optimizer,
  weight_shard,  ///< A rank's own part of a weight, in the weight's memory.
  cache,         ///< Keys and values that inference keeps.
};

constexpr bool is_state(Role role) { return role >= Role::weight; }

/// How a weight's dimensions form matrices: the first `batch` count them, the next `rows` are a
/// matrix's rows, and the rest are its columns. Without rows, the weight is no matrix.
struct MatrixDims {
  std::uint8_t batch = 0;
  std::uint8_t rows = 0;
};

struct TensorInfo {
  std::string name;
  Dims dims;
  NumberFormat type;
  Role role = Role::intermediate;
  Placement placement;
  /// The tensor that this one computes or gathers a second time.
  Tensor repeats;
  /// The weight that the embedding and the head share, or some state of it.
  bool tied = false;
  /// For a weight: it belongs to routed experts.
  bool of_experts = false;
  /// For a weight: the format of the copies that matmuls read, if they are quantized.
  std::optional<NumberFormat> quantized;
  /// For data: its gradient is derived, although nothing reads it.
  bool has_gradient = false;
  /// For a weight.
  ModelPart part = ModelPart::mixer;
  MatrixDims matrix;
  /// The share of it that is in memory at one time.
  double memory_share = 1;
};

struct Parameter {
  Tensor weight;
  /// From one micro-batch.
  Tensor gradient;
  /// The optimizer's operator that updates it, or -1 if this module has none for it.
  int update = -1;
  /// A frozen weight gets no gradient.
  bool trainable = true;
};

/// One module of a model: its embedding, a layer, or its head. Operators are in running order
/// within each phase. Before sharding, every tensor is whole.
struct Graph {
  std::string name;
  Mesh mesh;
  std::vector<Dimension> dims;
  std::vector<TensorInfo> tensors;
  std::vector<Op> ops;
  std::vector<Parameter> parameters;

  /// What passes between modules. The embedding has no input, and the head losses for an output.
  Tensor input;
  Tensor output;
  Tensor output_gradient;
  Tensor input_gradient;
  Tensors losses;

  /// If above 1, tokens are stored so that part r of this many holds chunks r and 2n - 1 - r of
  /// the sequence, which gives every part the same causal work.
  int zigzag_parts = 1;
  /// Axes that take the same step share one collective.
  bool joins_axes = true;
  /// A launch may hold several operators: fused kernels, packs and buckets.
  bool fuses = true;
  /// False for a layer that offloads nothing, whatever the policy.
  bool offloads = true;

  const TensorInfo& operator[](Tensor tensor) const { return tensors[tensor.id]; }
  TensorInfo& operator[](Tensor tensor) { return tensors[tensor.id]; }

  /// A sheet's operators compute in the type of the module's activations, even where they read a
  /// gradient of a wider type.
  [[nodiscard]] DataType sheet_type() const { return tensors.front().type.element; }

  /// A tensor with no placement given is replicated.
  Tensor add(TensorInfo tensor);
  /// An intermediate with the name, dimensions and type of `like`, placed as given.
  Tensor add_like(Tensor like, Placement placement);

  /// The product of the dimensions' whole sizes.
  [[nodiscard]] std::int64_t size_of(std::span<const Dim> some) const;
  /// The sizes that one rank holds, before any flat sharding.
  [[nodiscard]] std::int64_t local_size(Tensor tensor, int dim_index) const;
  [[nodiscard]] std::vector<std::int64_t> local_shape(Tensor tensor) const;
  [[nodiscard]] std::int64_t local_elements(Tensor tensor) const;
  [[nodiscard]] Bytes local_bytes(Tensor tensor) const;
  [[nodiscard]] bool has_dim(Tensor tensor, Dimension::Meaning meaning) const;
};

/// An operator's input or, with `operand` one past the last input, its first result.
inline Tensor operand_of(const Op& op, int operand) {
  return operand < length(op.inputs) ? op.inputs[operand] : op.outputs.front();
}

/// What that operand is matched by: its dimensions, or a sheet's indices.
inline const Dims& indices_of(const Graph& graph, const Op& op, int operand) {
  return op.stated.empty() ? graph[operand_of(op, operand)].dims : op.stated[operand].indices;
}

}  // namespace stepcast
