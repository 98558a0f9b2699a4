#pragma once

// A search drops a layout only on the strength of a lower bound, so none may exceed a simulation.
// Each level is built from the one before it, and only the first two look at the lowering:
//
//   block_bound    a block's tasks, streams, dependencies and memory
//   module_bounds  a module's passes, as the blocks that the assembler calls for them
//   step_bounds    a layout's stages, and then its schedule pass by pass
//   family_bounds  families that haven't been lowered, from others that have
//
// What they leave out can only add time: shared links, kernels that other blocks' collectives slow
// down, and most waits for the host.

#include <algorithm>

#include "sim/engine.h"
#include "workload/program/block_library.h"

namespace stepcast {

/// The least that a block, or a sequence of blocks, takes.
struct BlockBound {
  /// Busy time. That of the main stream includes its waits for the block's other tasks.
  std::array<Duration, side_stream_end> streams{};
  /// Of the main stream's kernels alone, which is all that is certain of a paired pass.
  Duration kernels;
  /// For launching the tasks.
  Duration host;
  /// Relative to what was held before: at the end, and at the peak.
  Bytes net_memory;
  Bytes peak_memory;

  [[nodiscard]] Duration time() const { return streams[main_stream]; }

  /// Runs `next` after this.
  BlockBound& operator+=(const BlockBound& next) {
    std::ranges::transform(streams, next.streams, streams.begin(), std::plus());
    kernels += next.kernels;
    host += next.host;
    peak_memory = std::max(peak_memory, net_memory + next.peak_memory);
    net_memory += next.net_memory;
    return *this;
  }
  friend BlockBound operator+(BlockBound first, const BlockBound& next) { return first += next; }
};

/// Times that hold whichever of the two runs. It bounds no memory.
BlockBound faster_of(const BlockBound& a, const BlockBound& b);

/// `times` are the least that the block's tasks take.
BlockBound bound_block(const Block& block, const std::vector<Duration>& times,
                       const Runtime& runtime);

/// The engine rounds each task to picoseconds, so a bound that is scaled stays this far below it.
inline constexpr double rounding_margin = 0.999;

}  // namespace stepcast
