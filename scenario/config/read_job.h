#pragma once

// Each of these fills in the defaults that follow from other keys, and throws an InputError where
// keys disagree.

#include "scenario/config/read_framework.h"
#include "scenario/config/read_training.h"
#include "scenario/config/settings.h"
#include "workload/job.h"

namespace stepcast {

/// A job that is `planned` need not suit Megatron's way of sharding.
Job read_job(Settings& settings, bool planned = false);

// The parts of `read_job`.
Model read_model(Settings& settings);
/// Reads it ahead, with its derived keys, for all the variations that are copied from the settings.
void remember_model(Settings& settings);
Layout read_layout(Settings& settings, const Model& model, bool planned);
/// The layout of a model from sheets, which check for themselves that the degrees divide their
/// sizes.
Layout read_sheet_layout(Settings& settings, const Model& model);
/// Reads the schedule, its chunks and their layers, once the degrees are known.
void read_pipeline(Settings& settings, Job& job);

void warn_of_moved_mtp(const Settings& settings, std::vector<std::string>& warnings);

/// Whether a `parallel.stage_split` is meant as one of Megatron's layout strings.
bool is_layout_string(std::string_view split);

}  // namespace stepcast
