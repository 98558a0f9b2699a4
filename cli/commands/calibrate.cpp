#include <ostream>

#include "cli/measured_runs.h"
#include "tools/calibrate/report/accuracy.h"
#include "tools/calibrate/report/accuracy_files.h"

namespace stepcast::cli {
namespace {

void check_flags(const Request& request) {
  if (request.format() == Format::csv)
    throw InputError("calibrate prints several tables. Use --format text or json.");
  if (!request.has("presets")) return;
  for (const std::string flag : {"cluster", "software", "set", "only"}) {
    if (request.has(flag))
      throw InputError("--presets fits the built-in presets as they are. Leave out --" + flag +
                       ".");
  }
}

int calibrate(const Request& request) {
  check_flags(request);
  if (request.has("out") && !request.has("presets")) check_site_folder(request.value("out"));
  const Measurements measurements = given_measurements(request);
  const bool takes_long = request.has("presets") || measurements.runs.size() > 20;
  const StageReport progress = [&](const std::string& stage) {
    if (takes_long) request.err << stage << " ...\n" << std::flush;
  };
  const Calibration calibration =
      request.has("presets") ? calibrate_presets(measurements, request.value("out"), progress)
                             : calibrate_site(measurements, run_selection(request).overrides,
                                              request.values("only"), progress);
  // Before anything is printed, since a closed pipe ends the program.
  std::vector<std::string> replaced;
  if (request.has("out")) replaced = write_calibration_folder(request.value("out"), calibration);
  request.warn(measurements.warnings);
  request.warn(calibration.warnings);
  request.warn(replaced);
  if (request.format() == Format::json) {
    request.print({}, calibration_tables(calibration));
    return 0;
  }
  write_calibration_summary(request.out, calibration);
  if (!request.has("out")) {
    request.out << "\nNothing was written. Add --out DIR to keep the presets.\n";
  } else if (!request.has("presets")) {
    const std::filesystem::path folder = request.value("out");
    request.out << "\nIn a config, use:\n  cluster: {base: " << json_text(folder / "cluster.yaml")
                << "}\n  software: " << json_text(folder / "software.yaml") << '\n';
  }
  return 0;
}

}  // namespace

Command calibrate_command() {
  return {"calibrate",
          "FILE...",
          "Fit a cluster and its software to nccl-tests output, kernel timings, logs or runs.",
          "stepcast calibrate all_reduce.log train.log --cluster dgx-h100 --out mine",
          measurement_flags({{"out", "DIR", "write cluster.yaml and software.yaml"},
                             {"presets", nullptr,
                              "fit the built-in presets instead, and rewrite their files in DIR"}}),
          calibrate};
}

}  // namespace stepcast::cli
