#pragma once

// How many launches a task takes the host, and what CUDA graphs leave of them.

#include <vector>

#include "workload/graph/graph.h"
#include "workload/program/program.h"

namespace stepcast {

struct LaunchOptions {
  std::vector<FusedKernel> eager_kernels;
  std::vector<GraphPart> graphed_parts;
};

/// Counts the launches of one block's tasks, which it must be given in their order.
class LaunchCounter {
 public:
  explicit LaunchCounter(const LaunchOptions& options) : options_(options) {}

  /// For the task that `leader` leads. Eager kernels also add to its work.
  void count(const Op& leader, Task& task);

 private:
  const LaunchOptions& options_;
  bool is_in_graph_ = false;
};

}  // namespace stepcast
