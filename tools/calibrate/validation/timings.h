#pragma once

#include <map>

#include "tools/calibrate/measured/measurements.h"

namespace stepcast {

/// A timed kernel beside its prediction.
struct TimingComparison {
  Location where;
  /// Timings that are scored together, as in "fp8 matmul, burst" or "attention bwd, cudnn".
  std::string kind;
  double measured_seconds = 0;
  double seconds = 0;

  [[nodiscard]] double error() const { return seconds / measured_seconds - 1; }
};

/// Means of the absolute errors, and of the signed ones.
struct TimingScore {
  int count = 0;
  double error = 0;
  double bias = 0;
};

struct TimingValidation {
  std::vector<TimingComparison> comparisons;
  std::map<std::string, TimingScore> kinds;
};

/// The kernel timings that `only` chooses, on the device that the overrides or the runs name.
/// Nothing is fitted, not even nuisance parameters: a burst is taken not to throttle at all.
TimingValidation validate_timings(const Measurements& measurements,
                                  const std::vector<std::string>& overrides,
                                  const std::vector<std::string>& only);

}  // namespace stepcast
