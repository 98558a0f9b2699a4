#pragma once

// The keys that say what runs in 8 bits or fewer.

#include "scenario/config/settings.h"
#include "workload/job.h"

namespace stepcast {

/// Absent for 16 bits and more. A recipe also sets `training.precision`, to its own type.
std::optional<Recipe> read_recipe(Settings& settings);

/// The recipe of that preset, on the device of `settings`.
Recipe preset_recipe(const std::string& name, const Settings& settings);

/// Refuses keys that need a recipe if the training has none.
void check_quantized_parts(const Settings& settings, const Training& training);

/// Marks the layers that stay in 16 bits.
void read_bf16_layers(const Settings& settings, Job& job);

/// Throws an InputError that names the format, unless the device has all that the training uses.
void check_device_formats(const Settings& settings, const Training& training);

}  // namespace stepcast
