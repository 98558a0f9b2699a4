#pragma once

#include "scenario/config/settings.h"
#include "workload/job.h"

namespace stepcast {

/// Reads the images in each sequence, which need a model with a vision tower.
void read_images(Settings& settings, Job& job);

/// Reads LoRA and the frozen parts and layers. Frozen layers get specs of their own, so this comes
/// after the checks that name a spec's keys.
void read_trained_weights(Settings& settings, Job& job);

/// Says so if the job leaves out the encoders of a multimodal model.
void warn_of_unused_towers(const Settings& settings, const Job& job,
                           std::vector<std::string>& warnings);

void warn_of_unused_parts(const Settings& settings, const Job& job,
                          std::vector<std::string>& warnings);

}  // namespace stepcast
