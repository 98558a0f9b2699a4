#pragma once

// Fits devices to kernel timings, and fabrics to collective timings.

#include "tools/calibrate/costs.h"
#include "tools/calibrate/measured/timings.h"

namespace stepcast {

/// Timings from one machine.
template <class Measurement>
struct Bench {
  Settings settings;
  Owners owners;
  std::vector<Measurement> timings;
  /// From other projects' benchmarks, not a user's own: loops are of unknown length, and additions
  /// may have hit the cache.
  bool is_published = false;
};

/// Both fit to half of the shapes or sizes, to measure the error on the other half, and then to
/// all.
std::vector<FitQuality> fit_kernels(const std::vector<Bench<KernelMeasurement>>& benches,
                                    Costs& costs);
std::vector<FitQuality> fit_collectives(const std::vector<Bench<CollectiveMeasurement>>& benches,
                                        Costs& costs);

}  // namespace stepcast
