#pragma once

#include "tools/calibrate/measured/measurements.h"
#include "tools/calibrate/ranges.h"

namespace stepcast {

/// Its comparisons point into the measurements.
struct Calibration {
  std::vector<Agreement> agreements;
  Costs costs{false};
  /// The runs under the fit, and each under a fit without it: see `CrossValidation`.
  Validation fitted;
  Validation left_out;
  /// By path within the output folder.
  std::map<std::string, std::string> files;
  std::vector<std::string> warnings;
};

/// Tells of each stage as it begins.
using StageReport = std::function<void(const std::string&)>;

/// Fits one cluster and its software, starting from their presets. The runs give both; without
/// runs, `overrides` must name the cluster. Writes cluster.yaml and software.yaml.
Calibration calibrate_site(const Measurements& measurements,
                           const std::vector<std::string>& overrides,
                           const std::vector<std::string>& only, const StageReport& progress);

/// Fits the built-in presets afresh, and rewrites the fitted part of their files under `folder`.
Calibration calibrate_presets(const Measurements& measurements, const std::filesystem::path& folder,
                              const StageReport& progress);

/// The first stages of that alone: how well devices and fabrics fit their timings.
std::vector<Agreement> fit_presets_to_timings(const Measurements& measurements);

/// The part that both share: fits the runs, and fills in how well.
CrossValidation report_on_runs(const RunFit& fit, std::optional<double> general,
                               Calibration& calibration);

}  // namespace stepcast
