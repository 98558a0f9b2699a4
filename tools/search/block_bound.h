#pragma once

// The least that one block takes. What is left out can only add: links that are shared, kernels
// that other blocks' collectives slow down, and waits for the host.

#include <algorithm>

#include "sim/engine.h"
#include "workload/program/block_library.h"

namespace stepcast {

inline constexpr int stream_count = replica_stream + 1;

/// What running something does to the memory that was held before.
struct MemoryChange {
  Bytes net;
  Bytes peak;

  void then(const MemoryChange& next) {
    peak = std::max(peak, net + next.peak);
    net += next.net;
  }
};

struct BlockBound {
  int stream = main_stream;
  /// Until that stream is done with the block.
  Duration time;
  /// Of its kernels alone, for passes that are paired so as to hide their collectives.
  Duration kernel_time;
  Duration launch_time;
  MemoryChange memory;
};

/// `times` are the least that its tasks take.
BlockBound bound_block(const Block& block, int stream, const std::vector<Duration>& times,
                       const Runtime& runtime);

}  // namespace stepcast
