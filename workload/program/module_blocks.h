#pragma once

#include <functional>
#include <map>

#include "workload/program/fusion.h"
#include "workload/program/launch_counts.h"
#include "workload/program/program.h"

namespace stepcast {

/// Whether tasks list what they allocate and free. A bound needs only the sums.
enum class TensorNames : std::uint8_t { listed, left_out };

struct BlockOptions {
  Fusion fusion;
  /// Weight gradients get a block of their own, instead of sharing the input gradients'.
  bool split_backward = false;
  AxisList tp_axes;
  /// Which collectives may overlap with compute: all those over exactly `tp_axes`, only such of the
  /// backward pass, and the sends of ring attention.
  bool overlap_tp = false;
  bool overlap_tp_backward = false;
  bool overlap_ring = false;
  int overlap_stream = 0;
  /// By tensor, or empty: it waits in host memory if it is saved for the backward pass.
  std::vector<bool> offloaded;
  std::function<int(Phase)> stream_of;
  /// The slot for collectives over these axes on this stream.
  std::function<int(const AxisList&, int)> slot_of;
  LaunchOptions launches;
  TensorNames names = TensorNames::listed;
};

/// Lowers a sharded module to a block for each phase that has operators. Recomputation goes into
/// the block of the input gradients.
///
/// A tensor takes memory from the task that writes it to the last that reads it, unless it never
/// leaves a fused kernel. The module's output and input gradient are left to whoever reads them.
std::map<Phase, Block> lower_module(const Graph& graph, const BlockOptions& options);

/// Moves memory to the host, or back.
Task host_copy(bool to_host, MemoryKind kind, Bytes size, int stream);

/// The blocks that move saved activations to the host, and back.
std::map<Phase, Block> offload_blocks(Bytes size, int stream);

/// Weights, gradient sums and optimizer state. `with_tied` counts the tied weight and its gradient.
MemoryUse resident_memory(const Graph& graph, bool with_tied);

}  // namespace stepcast
