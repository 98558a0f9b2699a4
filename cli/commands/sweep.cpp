#include "tools/sweep/sweep.h"

#include <ostream>

#include "cli/study_command.h"
#include "core/activity.h"
#include "core/quantity.h"

namespace stepcast::cli {
namespace {

std::optional<SweepResult> simulate_rows(const Request& request) {
  // Under MPI, only the rank that keeps the rows is told of them, and so only it reports.
  std::optional<Activity> activity;
  SweepOptions options{.overwrite = request.has("overwrite"), .jobs = jobs(request)};
  if (request.has("out")) options.folder = request.value("out");
  options.progress = [&](int done, int total) {
    if (activity) return activity->count(done);
    activity.emplace("rows").resume(done, total);
    if (done == 0) return;
    request.err << "resuming: " << with_commas(done) << " of " << with_commas(total)
                << " rows are in " << request.value("out") << " already.\n";
  };
  return run_sweep([&] { return read_study(request); }, options);
}

int sweep(const Request& request) {
  check_outputs(request);
  if (request.has("overwrite") && !request.has("out"))
    throw InputError("--overwrite applies only with --out.");
  const std::optional<SweepResult> result = simulate_rows(request);
  if (!result) return 0;
  request.warn(result->warnings);
  print_rows(request, result->rows, {{"warnings", result->warnings}});
  plot_rows(request, result->rows);
  return 0;
}

}  // namespace

Command sweep_command() {
  return {"sweep",
          "CONFIG",
          "Simulate every combination of the values under `sweep:`. Also runs under mpirun.",
          "stepcast sweep llama3-70b-mixes --out mixes",
          {set_flag,
           format_flag,
           jobs_flag,
           {"out", "DIR",
            "write results.csv and the best row's config.yaml; an interrupted sweep resumes there"},
           {"overwrite", nullptr, "discard the results that DIR holds"},
           plot_flag},
          sweep,
          true};
}

}  // namespace stepcast::cli
