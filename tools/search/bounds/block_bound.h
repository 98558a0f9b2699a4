#pragma once

// The search prunes layouts by lower bounds, so no bound may ever exceed the simulated value. Each
// level is built from those before it, and only the first two read the lowered blocks:
//
//   block_bound    a block's tasks, streams, dependencies and memory
//   module_bounds  a module's passes, as the blocks that the assembler calls for them
//   step_bounds    a layout's stages, and then its schedule pass by pass
//   family_bound   a family that hasn't been lowered, from the passes of its series
//
// What they leave out can only add time: contention on links, kernels that sends and
// the step's own collectives slow down, and most waits for the host.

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
  /// What kernels would lose beside all of the weights' gathers, and beside the reductions.
  Duration lost_to_gathers;
  Duration lost_to_reductions;
  /// The host's time to launch the tasks.
  Duration host;
  /// How much more memory is held than before the block, at its end and at its peak.
  Bytes net_memory;
  Bytes peak_memory;

  [[nodiscard]] Duration time() const { return streams[main_stream]; }

  /// For a whole pass, which waits for its own gathers and reductions. Whenever one of those runs,
  /// kernels are slower or the main stream runs none.
  [[nodiscard]] Duration time_of_pass() const {
    return std::max({time(), streams[gather_stream], streams[reduce_stream],
                     kernels + std::max(lost_to_gathers, lost_to_reductions)});
  }

  /// Runs `next` after this.
  BlockBound& operator+=(const BlockBound& next) {
    std::ranges::transform(streams, next.streams, streams.begin(), std::plus());
    kernels += next.kernels;
    lost_to_gathers += next.lost_to_gathers;
    lost_to_reductions += next.lost_to_reductions;
    host += next.host;
    peak_memory = std::max(peak_memory, net_memory + next.peak_memory);
    net_memory += next.net_memory;
    return *this;
  }
  /// So many runs in a row, and at least one.
  friend BlockBound operator*(BlockBound one, int count) {
    if (count == 1) return one;
    for (Duration& time : one.streams) time = time * count;
    for (Duration* time : {&one.kernels, &one.lost_to_gathers, &one.lost_to_reductions, &one.host})
      *time = *time * count;
    one.peak_memory += std::max(Bytes(), one.net_memory * (count - 1));
    one.net_memory = one.net_memory * count;
    return one;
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
