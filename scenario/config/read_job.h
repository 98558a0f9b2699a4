#pragma once

#include "scenario/config/settings.h"
#include "workload/job.h"

namespace stepcast {

/// Fills in the defaults that follow from other keys, and throws an InputError where keys disagree.
Job read_job(Settings& settings);

}  // namespace stepcast
