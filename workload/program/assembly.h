#pragma once

#include "workload/program/block_library.h"

namespace stepcast {

/// What one chunk sends to another for each micro-batch: activations to a later chunk, or their
/// gradients to an earlier one.
struct ChunkEdge {
  int from = 0;
  int to = 0;
  Bytes bytes;
  /// What the send frees and the receive allocates. 0 if the modules' blocks account for it.
  Bytes memory;
  /// The position of the module whose input it is.
  int position = 0;
};

struct ChunkGraph {
  /// A pass sends and receives in this order.
  std::vector<ChunkEdge> edges;
  /// Sends never wait for their receives, whatever the job says.
  bool eager_sends = false;
  /// The two chunks that use the tied weight, if there is one.
  std::array<int, 2> tied_chunks{};
};

/// The steady state repeats with each micro-batch, or if chunks interleave with each group of pp.
int micro_batch_period(const Layout& layout);

/// Puts the blocks in the order of the step's schedule, as Megatron runs them, and takes them out
/// of the library. Of the step it reads only `schedule`, `module_of`, `chunk_of` and
/// `shares_tied_weight`, so the modules need no graphs. It fills in the stages' positions and the
/// program.
///
/// Between two passes, a stage posts the sends of the one and the receives of the next together. It
/// waits for both, or under pp overlap for the receives alone. With dp overlap, weights are
/// gathered ahead of their use, and gradients are reduced behind each module's last backward pass.
void assemble(const Job& job, const ChunkGraph& chunks, BlockLibrary& blocks, TrainingStep& step);

}  // namespace stepcast
