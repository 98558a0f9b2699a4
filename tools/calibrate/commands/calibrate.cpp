#include <fmt/format.h>

#include <ostream>

#include "core/seal.h"
#include "tools/calibrate/commands/measurement_request.h"
#include "tools/calibrate/report/accuracy.h"
#include "tools/calibrate/site_presets.h"

namespace stepcast {
namespace {

struct CalibrateRequest : MeasurementRequest {
  using MeasurementRequest::MeasurementRequest;
  std::optional<Path> out = option<Path>("out", "DIR", "Write cluster.yaml and software.yaml.");
  bool presets =
      switch_option("presets", "Fit the built-in presets instead, and rewrite their files in DIR.");
};

/// Absent if there is no such file. Throws an InputError if `calibrate` didn't write it, or if it
/// has been edited. Earlier releases wrote no checksum, so there only an added comment shows that.
std::optional<Checksum> check_site_file(const std::filesystem::path& path) {
  const std::string text = first_bytes(path, 16 << 20);
  const Checksum checksum = first_line_checksum(text);
  const bool is_edited = checksum == Checksum::absent
                             ? text.find('#', text.find('\n')) != std::string::npos
                             : checksum == Checksum::differs;
  if (is_edited && text.starts_with(SitePresets::opening)) {
    throw InputError(
        fmt::format("{} was edited after `stepcast calibrate` wrote it, and would be lost. Choose "
                    "another folder.",
                    path.string()));
  }
  if (!check_replaceable(path, SitePresets::opening, "calibrate")) return std::nullopt;
  return checksum;
}

/// The files of built-in presets are replaced without a check or a warning.
void save_presets(Report& report, const std::filesystem::path& folder,
                  const Calibration& calibration) {
  OutputFiles files;
  for (const auto& file : calibration.files) {
    const std::filesystem::path path = folder / file.first;
    const bool is_site_file = file.second.starts_with(SitePresets::opening);
    const auto earlier = is_site_file ? check_site_file(path) : std::nullopt;
    if (earlier) report.warnings.push_back("replaced the earlier " + path.string() + ".");
    if (earlier == Checksum::absent) {
      report.warnings.back() +=
          fmt::format(" It has no checksum that would show an edit, so it is kept as {}.",
                      add_backup(files, path).string());
    }
    files.add(path, [&](std::ostream& out) {
      out << (is_site_file ? with_checksum(file.second, ChecksumOf::whole_text) : file.second);
    });
  }
  report.files = files.commit();
}

Report run_calibrate(const CalibrateRequest& request) {
  if (request.format == Format::csv)
    throw InputError("calibrate prints several tables. Use --format text or json.");
  for (const char* flag : {"cluster", "software", "set", "only"}) {
    if (request.presets && request.has(flag))
      throw InputError(
          fmt::format("--presets fits the built-in presets as they are. Leave out --{}.", flag));
  }
  // A file that is in the way is refused now, since the fit may take minutes.
  for (const std::string section : SitePresets::sections) {
    if (request.out && !request.presets) check_site_file(*request.out / (section + ".yaml"));
  }
  const Measurements measurements = request.measurements();
  const auto progress = [&](const std::string& phase) {
    if (request.presets || measurements.runs.size() > 20) request.notify(phase + " ...");
  };
  const Calibration calibration =
      request.presets ? calibrate_presets(measurements, request.needed("out"), progress)
                      : calibrate_site(measurements, request.overrides, request.only, progress);

  Report report = calibration_report(calibration);
  report.warn(measurements.warnings);
  report.warn(calibration.warnings);
  if (!request.out) {
    report.text.emplace_back("\nNothing was written. Add --out DIR to keep the presets.\n");
    return report;
  }
  save_presets(report, *request.out, calibration);
  if (request.presets) return report;
  report.text.emplace_back(fmt::format(
      "\nIn a config, use:\n  cluster: {{base: {}}}\n  software: {}\n",
      json_text(*request.out / "cluster.yaml"), json_text(*request.out / "software.yaml")));
  return report;
}

}  // namespace

Command calibrate_command() {
  return make_command(
      run_calibrate,
      {"calibrate", 90,
       "Fit a cluster and its software to nccl-tests output, kernel timings, logs or runs.",
       "stepcast calibrate all_reduce.log train.log --cluster dgx-h100 --out mine"});
}

}  // namespace stepcast
