#pragma once

#include "scenario/config/settings.h"
#include "workload/job.h"

namespace stepcast {

/// Fills in the defaults that follow from other keys, and throws an InputError where keys disagree.
Training read_training(Settings& settings);

/// The tokens that the experts' ranks receive, once the job has its model and layout.
void read_expert_load(Settings& settings, Job& job);

}  // namespace stepcast
