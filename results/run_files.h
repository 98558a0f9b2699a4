#pragma once

// The files of `stepcast run`. They replace those of an earlier run. A file in their way that no
// run wrote, such as the user's own config, is an InputError.

#include "core/files.h"
#include "scenario/simulate.h"

namespace stepcast {

/// Adds results.csv, devices.csv and the resolved config.yaml in `folder` to `files`. Returns
/// whether they replace earlier ones.
bool add_run_folder(OutputFiles& files, const std::filesystem::path& folder,
                    const Scenario& scenario, const Prediction& prediction);

void add_timeline(OutputFiles& files, const std::filesystem::path& path,
                  const Prediction& prediction);

}  // namespace stepcast
