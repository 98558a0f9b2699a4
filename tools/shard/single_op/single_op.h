#pragma once

// One operator or tensor by itself, as the flags of `stepcast shard` describe it. Faults are
// InputErrors that name the flag.

#include "workload/graph/graph.h"
#include "workload/plan/notation.h"

namespace stepcast::sharding {

enum class LoneKind : std::uint8_t {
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
  /// "m=4096,k=1024,n=2048".
  std::string dims;
  /// "2x4".
  std::string mesh;
  DataType type = DataType::bf16;
  /// "mk,kn->mn". If it is empty, `kind` counts.
  std::string einsum;
  /// For an einsum. It has the result's dimensions that the left operand lacks.
  bool bias = false;
  LoneKind kind = LoneKind::gelu;
  /// The result's dimensions, for a reshape or a slice.
  std::string into;
};

/// The whole graph on its mesh, with the operator first and every gradient.
Graph lone_graph(const SingleOp& lone);
/// A graph without operators, whose `input` has the dimensions.
Graph lone_tensor(const SingleOp& lone);

/// Of those graphs' meshes. The last axis is the fastest.
Notation lone_notation(const Mesh& mesh);

}  // namespace stepcast::sharding

template <>
inline constexpr auto stepcast::enum_names<stepcast::sharding::LoneKind> = std::array{
    "attention", "embedding", "layer-norm", "rms-norm", "gelu", "add", "reshape", "slice"};
