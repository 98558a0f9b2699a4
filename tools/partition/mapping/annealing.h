#pragma once

#include "tools/partition/mapping/mapping.h"

namespace stepcast::partition {

/// By device: the others, the quickest to reach first.
using Nearest = std::vector<std::vector<int>>;
Nearest nearest_devices(const DeviceSpeeds& speeds);

struct AnnealingRun {
  Mapping start;
  std::uint64_t seed = 0;
  /// The energy is the sum of the links' times, each squared this many times, so that the slowest
  /// links count most.
  int squarings = 0;
  /// The starting temperature, relative to the mean of the energy's terms.
  double temperature = 1;
  std::int64_t swaps = 0;
  Clock::time_point deadline;
};

/// Simulated annealing. Returns the mapping with the lowest `mapping_cost` that it visited.
Mapping anneal(const Traffic& traffic, const DeviceSpeeds& speeds, const Nearest& nearest,
               const AnnealingRun& run);

}  // namespace stepcast::partition
