#pragma once

// What a user's calibration may claim, and what it should warn of.

#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/site_presets.h"

namespace stepcast {

std::vector<std::string> fit_warnings(const Calibration& calibration);

/// Decides whether the written device counts as measured, and whether its preset's runs still apply
/// to it. `of_kernels` is the quality of the fit to `kernels`.
void set_device_evidence(const std::vector<FitQuality>& of_kernels,
                         const std::vector<KernelMeasurement>& kernels,
                         const Calibration& calibration, SitePresets& presets);

}  // namespace stepcast
