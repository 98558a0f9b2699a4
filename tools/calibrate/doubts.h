#pragma once

// What a user's calibration may claim, and what it should warn of.

#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/site_presets.h"

namespace stepcast {

std::vector<std::string> doubts_about(const Calibration& calibration);

/// Decides whether the written device counts as measured, and as the one that its preset's runs
/// were on. `of_kernels` tells how well the `kernels` are met.
void judge_device(const std::vector<Agreement>& of_kernels,
                  const std::vector<KernelMeasurement>& kernels, const Calibration& calibration,
                  SitePresets& presets);

}  // namespace stepcast
