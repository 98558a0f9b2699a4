#pragma once

#include "tools/calibrate/measured/measurements.h"
#include "tools/calibrate/ranges.h"

namespace stepcast {

/// The result of a fit. Its comparisons point into the measurements, which must outlive it.
struct Calibration {
  std::vector<FitQuality> qualities;
  Costs costs{false};
  /// The runs under the fit, and each under a fit without it: see `CrossValidation`.
  Validation fitted;
  Validation left_out;
  /// Only for the presets: see `UnseenDevices`.
  Validation unseen_devices;
  Validation by_data_sheet;
  /// The text of each file to write, by its path within the output folder.
  std::map<std::string, std::string> files;
  std::vector<std::string> warnings;
};

/// Called with a description of each stage of the fit as it begins.
using StageCallback = std::function<void(const std::string&)>;

/// Fits one cluster and its software, starting from their presets. The runs give both; without
/// runs, `overrides` must name the cluster. Writes cluster.yaml and software.yaml.
Calibration calibrate_site(const Measurements& measurements,
                           const std::vector<std::string>& overrides,
                           const std::vector<std::string>& only, const StageCallback& progress);

/// Fits the built-in presets afresh, and rewrites the fitted part of their files under `folder`.
Calibration calibrate_presets(const Measurements& measurements, const std::filesystem::path& folder,
                              const StageCallback& progress);

/// Fits only the devices and fabrics of the built-in presets, and reports how well they fit.
std::vector<FitQuality> fit_presets_to_timings(const Measurements& measurements);

/// Cross-validates a fit to runs, and records its errors in `calibration`.
CrossValidation report_on_runs(const RunFit& fit, std::optional<double> general,
                               Calibration& calibration);

}  // namespace stepcast
