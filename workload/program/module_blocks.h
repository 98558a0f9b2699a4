#pragma once

#include <functional>
#include <map>

#include "workload/graph/graph.h"
#include "workload/program/program.h"

namespace stepcast {

/// Recomputation, input gradients and weight gradients lower to one block, under this phase.
inline constexpr Phase backward_phase = Phase::input_gradient;

struct BlockOptions {
  bool fuse = true;
  std::function<int(Phase)> stream_of;
  /// The slot for collectives over these axes on this stream.
  std::function<int(const AxisList&, int)> slot_of;
};

/// Lowers a sharded module to a block for each phase that has operators.
///
/// A tensor takes memory from the task that writes it to the last that reads it, unless it never
/// leaves a fused kernel. The module's output and input gradient are left to whoever reads them.
std::map<Phase, Block> lower_module(const Graph& graph, const BlockOptions& options);

/// Weights, gradient sums and optimizer state. `with_tied` counts the tied weight and its gradient.
MemoryUse resident_memory(const Graph& graph, bool with_tied);

}  // namespace stepcast
