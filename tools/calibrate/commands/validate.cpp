#include <ostream>

#include "core/seal.h"
#include "tools/calibrate/commands/measurement_request.h"
#include "tools/calibrate/report/accuracy.h"

namespace stepcast {
namespace {

struct ValidateRequest : MeasurementRequest {
  using MeasurementRequest::MeasurementRequest;
  std::optional<Path> out =
      option<Path>("out", "DIR", "Write each run or timing, predicted beside measured, as CSV.");
};

/// Each table for CSV becomes a file with the table's name.
void save_comparisons(Report& report, const std::filesystem::path& folder) {
  OutputFiles files;
  for (const Table& table : report.tables) {
    if (table.output != Table::Output::csv) continue;
    const std::filesystem::path path = folder / (table.name + ".csv");
    const char* prefix =
        table.name == "validation" ? "id,suite,name,measured_" : "id,kind,measured_";
    if (check_replaceable(path, prefix, "validate", csv_header(table.rows.front())))
      report.warnings.push_back("replaced the earlier " + path.string() + ".");
    files.add(path, [&](std::ostream& out) { out << to_csv(table.rows); });
  }
  report.files = files.commit();
}

Report run_validate(const ValidateRequest& request) {
  Measurements measurements = request.measurements();
  std::erase_if(measurements.collectives, [](const auto& timing) { return timing.is_profiled; });
  if (!measurements.collectives.empty() ||
      (measurements.runs.empty() && measurements.kernels.empty())) {
    throw InputError(
        "validate takes only training runs and kernel timings. For the errors on collectives, use "
        "`stepcast calibrate` without --out.");
  }
  if (request.format == Format::csv && !measurements.runs.empty() && !measurements.kernels.empty())
    throw InputError("runs and timings make two tables. Give one kind, or use --out DIR.");
  const TimingValidation timings = validate_timings(measurements, request.overrides, request.only);
  const Validation runs = validate(measurements.runs);
  if (runs.overall.runs == 0 && runs.refused > 0)
    throw InputError(runs.comparisons.front().refusal);

  Report report = validation_report(runs, timings);
  if (request.out) save_comparisons(report, *request.out);
  report.warn(measurements.warnings);
  for (const Comparison& one : runs.comparisons) {
    if (one.refusal.empty()) continue;
    const bool is_named = one.refusal.starts_with(one.run->id + ":");
    report.warnings.push_back("refused " + (is_named ? "" : one.run->id + ": ") + one.refusal);
  }
  return report;
}

}  // namespace

Command validate_command() {
  return make_command(
      run_validate,
      {"validate", 80, "Compare predictions with measured runs, Megatron logs or kernel timings.",
       "stepcast validate data/runs.csv --out check"});
}

}  // namespace stepcast
