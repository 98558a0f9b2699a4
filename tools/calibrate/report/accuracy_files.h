#pragma once

// What `validate` and `calibrate` write under `--out`. They replace their own earlier files, and
// return a warning for each. Any other file in the way is an InputError.

#include <filesystem>

#include "tools/calibrate/report/accuracy.h"

namespace stepcast {

std::vector<std::string> write_validation_folder(const std::filesystem::path& folder,
                                                 const Validation& runs,
                                                 const TimingValidation& timings);

/// Before a site's fit, which may take minutes.
void check_site_folder(const std::filesystem::path& folder);
/// The built-in presets' files are rewritten without a warning.
std::vector<std::string> write_calibration_folder(const std::filesystem::path& folder,
                                                  const Calibration& calibration);

}  // namespace stepcast
