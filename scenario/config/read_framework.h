#pragma once

#include "scenario/config/settings.h"
#include "workload/job.h"

namespace stepcast {

/// Reads the keys under `software` that shape the program, once the job has its other parts.
Framework read_framework(Settings& settings, const Job& job);

/// Whether one CUDA graph holds the whole step.
bool graphs_whole_step(const Settings& settings);
bool compiles_step(const Settings& settings);

/// For a dispatcher among so many ranks.
ExpertOptions read_expert_options(const Settings& settings, int ranks);

}  // namespace stepcast
