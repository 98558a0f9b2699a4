#pragma once

#include "scenario/config/settings.h"
#include "workload/job.h"

namespace stepcast {

/// Fills in the defaults that follow from other keys, and throws an InputError where keys disagree.
Training read_training(Settings& settings);

/// `Training::expert_load`, once the job has its model and layout.
double read_expert_load(Settings& settings, const Job& job);

/// The recipe that `training.precision: fp8` stands for.
const Recipe& default_recipe();

}  // namespace stepcast
