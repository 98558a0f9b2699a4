#pragma once

// Each of these fills in the defaults that follow from other keys, and throws an InputError where
// keys disagree.

#include "scenario/config/settings.h"
#include "workload/job.h"

namespace stepcast {

Job read_job(Settings& settings);

/// Its parts.
Model read_model(Settings& settings);
Layout read_layout(Settings& settings, const Model& model);
/// The schedule, its chunks and their layers, once the degrees are known.
void read_pipeline(Settings& settings, Job& job);

}  // namespace stepcast
