#pragma once

#include "tools/partition/mapping/mapping.h"

namespace stepcast::partition {

/// By device: the others, the quickest to reach first.
using Nearest = std::vector<std::vector<int>>;
Nearest nearest_devices(const DeviceSpeeds& speeds);

struct AnnealingRun {
  Mapping start;
  std::uint64_t seed = 0;
  /// It lowers the sum of the links' times, each squared this many times. So the slowest count
  /// most.
  int squarings = 0;
  /// At first, against the mean of that sum's terms.
  double temperature = 1;
  std::int64_t swaps = 0;
  Clock::time_point deadline;
};

/// The mapping with the least `mapping_cost` that it came across.
Mapping anneal(const Traffic& traffic, const DeviceSpeeds& speeds, const Nearest& nearest,
               const AnnealingRun& run);

}  // namespace stepcast::partition
