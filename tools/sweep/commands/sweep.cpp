#include "tools/sweep/sweep.h"

#include <fmt/format.h>

#include "core/activity.h"
#include "results/command.h"
#include "results/studies/study_report.h"

namespace stepcast {
namespace {

struct SweepRequest : Request {
  using Request::Request;
  ConfigInput config = config_options();
  Format format = format_option();
  int jobs = jobs_option();
  std::optional<Path> out = option<Path>(
      "out", "DIR",
      "Write results.csv and the best row's config.yaml. An interrupted sweep resumes there.");
  bool overwrite = switch_option("overwrite", "Discard the results that DIR holds.");
  std::optional<Path> plot = plot_option();
};

Report sweep_config(const SweepRequest& request) {
  if (request.overwrite && !request.out) throw InputError("--overwrite applies only with --out.");
  // Under MPI only rank 0 is told of the progress, so the activity starts with its first call.
  std::optional<Activity> activity;
  const auto progress = [&](int done, int total) {
    if (activity) return activity->count(done);
    activity.emplace("rows").resume(done, total);
    if (done == 0) return;
    request.notify(fmt::format("resuming: {} of {} rows are in {} already.", with_commas(done),
                               with_commas(total), request.out->string()));
  };
  std::optional<SweepResult> result =
      run_sweep([&] { return request.config.study(); },
                {request.out, request.overwrite, request.jobs, progress});
  if (!result) return {.status = Report::Status::mpi_worker};
  Report report = rows_report(std::move(result->rows), result->warnings, request.plot);
  report.fields = {{"warnings", result->warnings}};
  report.files = result->files;
  return report;
}

}  // namespace

Command sweep_command() {
  return make_command(
      sweep_config,
      {.name = "sweep",
       .order = 20,
       .summary =
           "Simulate every combination of the values under `sweep:`. Also runs under mpirun.",
       .example = "stepcast sweep llama3-70b-mixes --out mixes",
       .hides_progress = true});
}

}  // namespace stepcast
