#pragma once

// A few small runs that would replace an option's estimate with measurements.

#include "results/record.h"
#include "tools/compare/compare.h"

namespace stepcast {

struct Benchmark {
  /// Dotted keys, which are a config and also a row of a table of runs.
  Settings::Map keys;
  int devices = 0;
  double step_seconds = 0;
};

/// Up to five variations of the option's longest job, cut down to a few nodes and layers. Each is
/// legal, and is predicted to fit.
std::vector<Benchmark> benchmarks_for(const ClusterOption& option);

/// Writes STEM.csv, for `calibrate`, and STEM-1.yaml and so on. A file that is there already may
/// hold measurements, so it is kept, with a warning if it differs.
std::vector<std::filesystem::path> write_benchmarks(const std::filesystem::path& stem,
                                                    const std::vector<Benchmark>& benchmarks,
                                                    std::vector<std::string>& warnings);

}  // namespace stepcast
