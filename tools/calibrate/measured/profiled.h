#pragma once

#include "tools/calibrate/measured/measurements.h"

namespace stepcast {

/// Adds the matmuls and collectives of Kineto traces, which are taken as ranks of one job.
/// `overrides` may name their cluster.
void add_profiled_timings(Measurements& all, const std::vector<std::string>& paths,
                          const std::vector<std::string>& overrides);

}  // namespace stepcast
