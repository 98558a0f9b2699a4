#pragma once

// Tensors as numbers in double precision, on which `verify` runs the operators.

#include <concepts>
#include <functional>
#include <valarray>

#include "workload/graph/graph.h"

namespace stepcast {

/// The values along a tensor's last dimension.
using Row = std::valarray<double>;

/// The part of a tensor that one rank holds.
struct LocalShard {
  Dims dims;
  /// For each dimension, the global index of each local one: a feature's number, a sample's index
  /// in the global batch, or a token's position in its sequence.
  std::vector<std::vector<int>> indices;

  [[nodiscard]] int size(int dim_index) const { return length(indices[dim_index]); }
  [[nodiscard]] int elements() const;
  [[nodiscard]] int row_size() const { return length(indices.back()); }
  [[nodiscard]] std::vector<int> global_indices(int element) const;
};

/// Which rank computes, on which samples, and in which layer.
struct RankContext {
  Rank rank = 0;
  /// The index in the global batch of the graph's first sample.
  int first_sample = 0;
  /// The module's position in the model, which seeds dropout.
  int position = 0;
};

/// `ranks_back` gives the shard of an earlier rank along the token dimension, as in a ring.
LocalShard shard_of(const Graph& graph, Tensor tensor, const RankContext& context,
                    int ranks_back = 0);

/// A rank's part of the values of an unsharded tensor.
Values local_part(const Graph& graph, Tensor tensor, const RankContext& context,
                  const Values& whole);

/// Part `index` of `parts` along one dimension of `shape`. For `Movement::flat`, it is cut from the
/// flat buffer, padded with zeros.
Values cut(const Values& values, const std::vector<std::int64_t>& shape, int dim_index, int index,
           int parts);
/// The reverse: `shape` is that of the result.
Values join(const std::vector<Values>& parts, const std::vector<std::int64_t>& shape,
            int dim_index);

/// An operator with one rank's inputs.
struct Invocation {
  const Graph& graph;
  const Op& op;
  RankContext context;
  std::vector<const Values*> inputs;
  /// For a stateful operator: the rank's memory for a tensor.
  std::function<Values&(Tensor)> state;

  [[nodiscard]] const Values& input(int index) const { return *inputs[index]; }
  [[nodiscard]] LocalShard input_shard(int index, int ranks_back = 0) const {
    return shard_of(graph, op.inputs[index], context, ranks_back);
  }
  [[nodiscard]] LocalShard output_shard() const { return shard_of(graph, op.outputs[0], context); }
  [[nodiscard]] int row_size(int index) const;
  /// Row `number` of an input.
  [[nodiscard]] Row row(int index, int number) const;

  /// Concatenates `make_row(number)` over the rows of the first input. It must return a `Row`, and
  /// not an expression, which would refer to its temporaries.
  template <class MakeRow>
    requires std::same_as<std::invoke_result_t<MakeRow, int>, Row>
  [[nodiscard]] Values map_rows(const MakeRow& make_row) const {
    Values all;
    for (int number = 0, rows = length(input(0)) / row_size(0); number < rows; ++number) {
      const Row made = make_row(number);
      all.insert(all.end(), std::begin(made), std::end(made));
    }
    return all;
  }

  /// Applies `term` to the elements of the first and last inputs, which are matched and broadcast
  /// by their dimensions, and sums over the dimensions that the result lacks.
  [[nodiscard]] Results map_reduce(double (*term)(double, double)) const;
};

inline Results evaluate(const Invocation& call) { return call.op.kind->evaluate(call); }

}  // namespace stepcast
