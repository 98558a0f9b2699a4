#pragma once

// Overlaps collectives with compute. This only moves tasks; the gain comes out of the simulation.

#include "workload/program/program.h"

namespace stepcast {

/// One task of a block, with the earlier ones whose results it reads.
struct Dependent {
  Task task;
  SmallVector<int, 4> reads;
  /// If above 0, it is a collective of this many ranks that may run beside compute.
  int overlappable_ranks = 0;
  /// It may also overlap with the matmul that feeds it or that it feeds, piece by piece.
  bool splits_matmul = false;
};

/// The order in which to launch tasks, such that each overlappable collective starts before the
/// nearest matmul or attention that it doesn't depend on.
std::vector<int> early_order(const std::vector<Dependent>& tasks);

/// Moves the overlappable collectives to `stream`. Where one has nothing to run beside but the
/// matmul that feeds it, or that it feeds, that matmul is cut as Transformer Engine cuts it: of n
/// parts, all but one run beside the collective.
Block overlap_collectives(std::vector<Dependent> tasks, int stream);

/// Only these are long enough to hide a collective.
bool is_matmul_or_attention(const Task& task);

/// DualPipe's pairing. Each pass computes until it has to wait for a collective, which goes to
/// `stream`, and then the other takes over. The backward pass starts, as the partner. If there are
/// experts, only the exchanges of their tokens count.
Block interleave_passes(const std::vector<Task>& forward, const std::vector<Task>& backward,
                        int stream);

}  // namespace stepcast
