#include <ostream>

#include "cli/measured_runs.h"
#include "tools/calibrate/report/accuracy.h"
#include "tools/calibrate/report/accuracy_files.h"

namespace stepcast::cli {
namespace {

void check_contents(const Measurements& measurements, Format format) {
  if (!measurements.collectives.empty() ||
      (measurements.runs.empty() && measurements.kernels.empty())) {
    throw InputError(
        "validate takes only training runs and kernel timings. For the errors on collectives, use "
        "`stepcast calibrate` without --out.");
  }
  if (format == Format::csv && !measurements.runs.empty() && !measurements.kernels.empty())
    throw InputError("runs and timings make two tables. Give one kind, or use --out DIR.");
}

void print(const Request& request, const Validation& runs, const TimingValidation& timings) {
  const bool has_runs = !runs.comparisons.empty();
  const bool has_timings = !timings.comparisons.empty();
  if (request.format() == Format::text) {
    if (has_runs) write_validation_summary(request.out, runs);
    if (has_runs && has_timings) request.out << '\n';
    if (has_timings) write_timing_summary(request.out, timings);
  } else if (request.format() == Format::json) {
    std::vector<Table> tables = validation_tables(runs);
    tables.push_back(timing_table(timings));
    request.print(validation_record(runs), tables);
  } else if (has_runs) {
    write_comparisons_csv(request.out, runs);
  } else {
    write_timings_csv(request.out, timings);
  }
}

int run_validate(const Request& request) {
  const Format format = request.format();
  const Measurements measurements = given_measurements(request);
  check_contents(measurements, format);
  const TimingValidation timings =
      validate_timings(measurements, request.overrides(), request.values("only"));
  const Validation runs = validate(measurements.runs);
  if (runs.overall.runs == 0 && runs.refused > 0)
    throw InputError(runs.comparisons.front().refusal);

  if (request.has("out"))
    request.warn(write_validation_folder(request.value("out"), runs, timings));
  request.warn(measurements.warnings);
  request.warn(refusal_warnings(runs));
  print(request, runs, timings);
  return 0;
}

}  // namespace

Command validate_command() {
  return {"validate",
          "FILE...",
          "Compare predictions with measured runs, Megatron logs or kernel timings.",
          "stepcast validate data/runs.csv --out check",
          measurement_flags(
              {{"out", "DIR", "write each run or timing, predicted beside measured, as CSV"}}),
          run_validate};
}

}  // namespace stepcast::cli
