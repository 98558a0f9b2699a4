#pragma once

// A single operator's strategies, or a single tensor's resharding, as the flags of `stepcast shard`
// describe them. Each is sharded as a module is, and its costs are read off that graph. Bad input
// is an InputError that names the flag.

#include "tools/shard/prices.h"
#include "workload/plan/notation.h"

namespace stepcast::sharding {

enum class SingleOpKind : std::uint8_t {
  attention,
  embedding,
  layer_norm,
  rms_norm,
  gelu,
  add,
  reshape,
  slice
};

struct SingleOp {
  /// Such as "m=4096,k=1024,n=2048".
  std::string dims;
  /// Such as "2x4".
  std::string mesh;
  DataType type = DataType::bf16;
  /// Such as "mk,kn->mn". If it is empty, `kind` names the operator.
  std::string einsum;
  /// Adds a bias to an einsum, along the result's dimensions that the left operand lacks.
  bool bias = false;
  SingleOpKind kind = SingleOpKind::gelu;
  /// The result's dimensions, for a reshape or a slice.
  std::string into;
};

/// The whole graph on its mesh, with the operator first and every gradient.
Graph single_op_graph(const SingleOp& op);
/// A graph without operators, whose `input` has the dimensions.
Graph single_tensor_graph(const SingleOp& op);

/// The notation for those graphs' meshes, in which the last axis varies fastest.
Notation single_op_notation(const Mesh& mesh);

/// The first devices of a cluster, as one mesh.
struct MeshHardware {
  Device device;
  Prices prices;
  std::string cluster;
  std::vector<std::string> warnings;
};

/// `overrides` are as for `--set`, on top of dgx-h100.
MeshHardware read_mesh_hardware(const Graph& graph, const std::vector<std::string>& overrides);

/// A collective or a slice.
struct ListedStep {
  bool is_backward = false;
  std::string kind;
  std::string tensor;
  /// The mesh axes, written as digits.
  std::string axes;
  int ranks = 1;
  /// A collective's size as nccl-tests counts it, or the size of a slice's result.
  Bytes bytes;
  Duration time;
  /// The tensor's placement after it.
  std::string result;
};

struct PassCost {
  Flops flops;
  /// What its kernels read and write.
  Bytes traffic;
  /// Forward: the operands and the result. Backward: the operands' gradients.
  Bytes memory;
  /// Kernels and collectives, one after another.
  Duration time;
};

struct ListedStrategy {
  std::string name;
  /// What each rank runs. It ends with every gradient placed as its operand is.
  Graph graph;
  PassCost forward;
  PassCost backward;
  std::vector<ListedStep> collectives;
};

/// A strategy with a partial result is listed once with an all-reduce, and once for each dimension
/// that a reduce-scatter can split.
std::vector<ListedStrategy> list_strategies(const Graph& whole, MeshHardware& hardware);

struct ListedResharding {
  /// It takes the input to the output, and the output's gradient back.
  Graph graph;
  std::vector<ListedStep> steps;
};

/// `ends` is like "S0R -> RS1".
ListedResharding cheapest_resharding(const Graph& tensor, const std::string& ends,
                                     MeshHardware& hardware);

}  // namespace stepcast::sharding

template <>
inline constexpr auto stepcast::enum_names<stepcast::sharding::SingleOpKind> = std::array{
    "attention", "embedding", "layer-norm", "rms-norm", "gelu", "add", "reshape", "slice"};
