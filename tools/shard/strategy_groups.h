#pragma once

// The nodes of a module's integer program. A strategy group is an operator, with its gradients and
// recomputations, and the operators that follow its strategy: linear layers that read the same
// tensor, the sums of their gradients, and the elementwise operators that would fuse with it.

#include "workload/passes/sharding.h"

namespace stepcast::sharding {

struct StrategyGroup {
  /// A tensor that another group makes, or that enters the module.
  struct Import {
    Tensor in_module;
    Tensor own;
    std::vector<const Op*> readers;
  };

  /// Its operators as a graph of their own. Imports are data there, and `losses` are the `exports`.
  Graph graph;
  /// For each of those operators, its index in the module.
  std::vector<int> ops;
  std::vector<Import> imports;
  /// Tensors of the module that other groups read, or that leave it.
  Tensors exports;
  /// Each choice has a strategy for every operator of `graph` that has no source.
  std::vector<std::vector<OpStrategy>> choices;
};

/// The groups point into the module, which must be unsharded and have its gradients.
std::vector<StrategyGroup> strategy_groups(const Graph& module);

}  // namespace stepcast::sharding
