#pragma once

// The keys that say which activations are recomputed or offloaded.

#include "scenario/config/settings.h"
#include "workload/job.h"

namespace stepcast {

/// The lists of modules and tensors.
void read_policy(const Settings& settings, Training& training);

/// Marks the layers that the policy leaves out.
void read_layers_of_policy(const Settings& settings, Job& job);

}  // namespace stepcast
