#pragma once

// The nodes of a block's integer program. A unit is an operator, with its gradients and
// repetitions, and the operators that follow its strategy: linear layers that read the same tensor,
// the sums of their gradients, and the elementwise operators that a kernel would take in.

#include "workload/passes/sharding.h"

namespace stepcast::sharding {

struct Unit {
  /// A tensor that another unit makes, or that enters the block.
  struct Import {
    Tensor in_block;
    Tensor own;
    std::vector<const Op*> readers;
  };

  /// Its operators by themselves. Imports are data there, and `losses` are the `exports`.
  Graph graph;
  /// For each of those operators, its place in the block.
  std::vector<int> ops;
  std::vector<Import> imports;
  /// Tensors of the block that other units read, or that leave it.
  std::vector<Tensor> exports;
  /// Each has a strategy for every operator of `graph` that has no source.
  std::vector<std::vector<OpStrategy>> choices;
};

/// They point into the block, which is whole, with its gradients.
std::vector<Unit> units_of(const Graph& block);

}  // namespace stepcast::sharding
