#pragma once

// The search prunes layouts by lower bounds, so no bound may ever exceed the simulated value. Each
// level is built from those before it, and only the first two read the lowered blocks:
//
//   block_bound    a block's tasks, streams, dependencies and memory
//   module_bounds  a module's passes, as the blocks that the assembler calls for them
//   step_bounds    a layout's stages, and then its schedule pass by pass
//   family_bound   a family that hasn't been lowered, from the passes of its series
//
// What they leave out can only add time: contention on links, kernels that other blocks'
// collectives slow down, and most waits for the host.

#include <algorithm>

#include "sim/engine.h"
#include "workload/program/block_library.h"

namespace stepcast {

/// Lower bounds on the time and memory of a block, or of a sequence of blocks.
struct BlockBound {
  /// Each stream's busy time. The main stream's includes its waits for the block's other tasks.
  std::array<Duration, side_stream_end> streams{};
  /// The main stream's kernel time alone. A paired pass may hide everything else.
  Duration kernels;
  /// The host's time to launch the tasks.
  Duration host;
  /// How much more memory is held than before the block, at its end and at its peak.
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

/// A bound on the times that holds whichever of the two runs. Its memory is zero.
BlockBound faster_of(const BlockBound& a, const BlockBound& b);

/// `times` has a lower bound for each of the block's tasks.
BlockBound bound_block(const Block& block, const std::vector<Duration>& times,
                       const Runtime& runtime);

/// The engine rounds each task to picoseconds, so a bound that is scaled stays this far below it.
inline constexpr double rounding_margin = 0.999;

}  // namespace stepcast
