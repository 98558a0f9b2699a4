#pragma once

#include <vector>

#include "workload/graph/graph.h"

namespace stepcast {

/// The operators that one launch runs.
struct OpGroup {
  /// The one that decides what kind of kernel or collective it is.
  int leader = 0;
  SmallVector<int, 4> ops;
};

struct Fusion {
  /// A matmul takes in any addition to its result, and a memory-bound kernel takes in the
  /// elementwise operators of its size that follow it.
  bool elementwise = true;
  /// The kernel that makes a weight's gradient adds it to the step's sum.
  bool accumulation = true;
  /// Casts to 8 bits or fewer fuse as other elementwise operators do.
  bool quantization = false;
};

/// Whether `op` only reinterprets its input, and so takes no launch, time or memory.
bool is_view(const Graph& graph, const Op& op);

/// Groups a sequence of operators into launches, by their `Pattern` and `joins_launch`. A pack's
/// matmuls are one launch, and a matmul or a norm always adds its bias itself.
std::vector<OpGroup> group_into_launches(const Graph& graph, const std::vector<int>& ops,
                                         const Fusion& fusion);

}  // namespace stepcast
