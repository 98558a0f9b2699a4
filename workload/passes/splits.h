#pragma once

#include <utility>
#include <vector>

#include "workload/graph/graph.h"

namespace stepcast {

/// How one operator's work is divided: for each dimension of the graph, the axes that split it.
///
/// One rule follows for every operator. An operand is split along its dimensions as the operator
/// is, and a result is partial on each axis that splits a dimension it lacks. So splitting
/// einsum([seq, ffn], [ffn, hidden]) over {ffn: tp} gives [seq, hidden], partial on tp.
class Splits {
 public:
  /// An operator from a sheet has indices where others have dimensions.
  [[nodiscard]] AxisList of(Dim dim) const;
  void set(Dim dim, AxisList axes);
  /// Also sets the dimension that `rule` puts in the same factor.
  void set_factor(const ShardingRule& rule, Dim dim, const AxisList& axes);

  /// Propagates an operand's placement to the operator, as far as its rule allows. An axis stays
  /// with the first dimension that took it.
  void propagate(const ShardingRule& rule, const Dims& dims, const Placement& placement);

  /// How an operand with these dimensions must be placed. A dimension that is too short for all its
  /// axes, such as `kv_heads`, takes only the leading ones that divide it.
  [[nodiscard]] Placement operand(const Graph& graph, const Dims& dims) const {
    return operand(graph, dims, dims);
  }
  [[nodiscard]] Placement operand(const Graph& graph, const Dims& dims, const Dims& indices) const;

  bool operator==(const Splits&) const = default;

 private:
  using Entry = std::pair<Dim, AxisList>;

  /// Only the dimensions that are split, in ascending order.
  SmallVector<Entry, 4> entries_;
};

/// Makes a result partial on those of the axes that divide the work which don't split the result.
Placement with_partial_sums(Placement result, AxisList work_axes);

/// Appends `op`, whose inputs are placed as `splits` needs them, with new `results` placed as the
/// rule gives. Returns them.
Tensors add_split_op(Graph& graph, Op op, std::vector<TensorInfo> results, const Splits& splits);

}  // namespace stepcast
