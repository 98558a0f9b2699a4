#pragma once

#include <vector>

#include "workload/graph/graph.h"

namespace stepcast {

/// The operators that one launch runs.
struct OpGroup {
  /// The one that decides what kind of kernel or collective it is.
  int leader = 0;
  std::vector<int> ops;
};

struct Fusion {
  /// A matmul takes in any addition to its result, and a memory-bound kernel takes in the
  /// elementwise operators of its size that follow it.
  bool elementwise = true;
  /// The kernel that makes a weight's gradient adds it to the step's sum.
  bool accumulation = true;
};

/// Takes no launch, time or memory: it only looks at its input in another way.
bool is_view(const Graph& graph, const Op& op);

/// Cuts a run of operators into launches.
///
/// Buckets: collectives of one kind on a module's weights or gradients go together, as do keys and
/// values around a ring, a pack's gradients as they are quantized, and the optimizer step.
/// A pack's matmuls are one launch, and a matmul or a norm adds its bias itself.
std::vector<OpGroup> group_into_launches(const Graph& graph, const std::vector<int>& ops,
                                         const Fusion& fusion);

}  // namespace stepcast
