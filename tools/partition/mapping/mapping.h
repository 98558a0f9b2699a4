#pragma once

// Puts ranks on devices so that the slowest rank is as quick as it can be.

#include <chrono>

#include "tools/partition/mapping/traffic.h"

namespace stepcast::partition {

using Clock = std::chrono::steady_clock;
/// The default `--time-limit`. It only cuts short a search whose length is otherwise fixed.
inline constexpr std::chrono::seconds default_time_limit{20};

struct MapOptions {
  /// A quick search takes a twentieth of the time, and serves to compare sizes of pipeline.
  bool is_thorough = true;
  Clock::duration time_limit = default_time_limit;
  /// The number of threads, or 0 for one on each core. The result is the same for any number.
  int jobs = 0;
};

struct Mappings {
  /// Sorted by cost. The first costs no more than any of the starts.
  std::vector<Mapping> found;
  /// The first is proved to minimize the slowest rank's cost.
  bool is_exact = false;
  Clock::duration time_taken{};
};

/// Anneals from each start, several times in parallel. For a small job, branch and bound follows.
Mappings map_ranks(const Traffic& traffic, const DeviceSpeeds& speeds,
                   const std::vector<Mapping>& starts, const MapOptions& options);

}  // namespace stepcast::partition
