#pragma once

// Puts ranks on devices so that the slowest rank is as quick as it can be.

#include <chrono>

#include "tools/partition/mapping/traffic.h"

namespace stepcast::partition {

using Clock = std::chrono::steady_clock;
/// The default `--time-limit`. It only cuts short a search whose length is otherwise fixed.
inline constexpr std::chrono::seconds usual_time_limit{20};

struct MapOptions {
  /// Otherwise it takes a twentieth of the time, to compare shapes of pipeline.
  bool is_thorough = true;
  Clock::duration time_limit = usual_time_limit;
  /// Threads. 0: one for each core. The result is the same for any number.
  int jobs = 0;
};

struct Mappings {
  /// The best first. It costs no more than any of the starts.
  std::vector<Mapping> found;
  /// No mapping has a quicker slowest rank than the first.
  bool is_exact = false;
  Clock::duration time_taken{};
};

/// Anneals from each start, several times in parallel. For a small job, branch and bound follows.
Mappings map_ranks(const Traffic& traffic, const DeviceSpeeds& speeds,
                   const std::vector<Mapping>& starts, const MapOptions& options);

}  // namespace stepcast::partition
