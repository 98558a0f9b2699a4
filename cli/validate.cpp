#include "cli/measured_runs.h"
#include "core/files.h"
#include "results/accuracy.h"

namespace stepcast::cli {
namespace {

int run_validate(const Request& request) {
  const Format format = request.format();
  if (!request.operand)
    throw InputError("the table of runs is missing. See --help for an example.");
  const Measurements measurements = given_measurements(request);
  if (measurements.runs.empty() || !measurements.kernels.empty() ||
      !measurements.collectives.empty()) {
    throw InputError(
        "validate takes only training runs. For the errors on timings, use `stepcast calibrate` "
        "without --out.");
  }
  request.warn(measurements.warnings);
  const Validation validation = validate(measurements.runs);
  if (validation.overall.runs == 0) throw InputError(validation.comparisons.front().refusal);

  const auto write_rows = [&](std::ostream& out) { write_comparisons_csv(out, validation); };
  if (request.has("out")) {
    const auto path = std::filesystem::path(request.value("out")) / "validation.csv";
    const bool replaces = std::filesystem::exists(path);
    OutputFiles files;
    files.add(path, write_rows);
    files.commit();
    if (replaces) request.warn({"replaced the earlier " + path.string() + "."});
  }
  for (const Comparison& one : validation.comparisons) {
    if (one.refusal.empty()) continue;
    const bool is_named = one.refusal.starts_with(one.run->id + ":");
    request.warn({"refused " + (is_named ? "" : one.run->id + ": ") + one.refusal});
  }
  if (format == Format::text) {
    write_validation_summary(request.out, validation);
  } else if (format == Format::csv) {
    write_rows(request.out);
  } else {
    request.print(validation_record(validation), validation_tables(validation));
  }
  return 0;
}

}  // namespace

Command validate_command() {
  return {"validate",
          "FILE...",
          "Compare predictions with tables of measured runs, or with Megatron logs.",
          "stepcast validate data/runs.csv --out check",
          {cluster_flag,
           software_flag,
           suite_flag,
           trust_flag,
           set_flag,
           format_flag,
           {"out", "DIR", "write validation.csv: each run, predicted beside measured"}},
          run_validate};
}

}  // namespace stepcast::cli
