#include "results/studies/sweep.h"

#include <ostream>
#include <utility>

#include "cli/progress.h"
#include "cli/study_command.h"
#include "core/quantity.h"

namespace stepcast::cli {
namespace {

int sweep(const Request& request) {
  check_outputs(request);
  if (request.has("overwrite") && !request.has("out"))
    throw InputError("--overwrite applies only with --out.");
  Progress progress(request.err, "rows");
  SweepOptions options{.overwrite = request.has("overwrite"), .jobs = jobs(request)};
  if (request.has("out")) options.folder = request.value("out");
  options.progress = [&, has_begun = false](int done, int total) mutable {
    if (!std::exchange(has_begun, true) && done > 0) {
      request.err << "resuming: " << with_commas(done) << " of " << with_commas(total)
                  << " rows are in " << request.value("out") << " already.\n";
    }
    progress.show(done, total);
  };
  const std::optional<SweepResult> result = run_sweep([&] { return read_study(request); }, options);
  if (!result) return 0;
  progress.clear();
  request.warn(result->warnings);
  print_rows(request, result->rows);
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
          sweep};
}

}  // namespace stepcast::cli
