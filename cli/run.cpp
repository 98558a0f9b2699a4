#include <ostream>

#include "cli/command.h"
#include "results/fields.h"
#include "results/run_files.h"
#include "results/summary.h"

namespace stepcast::cli {
namespace {

int run(const Request& request) {
  const Format format = request.format();
  if (request.has("explain") && format == Format::csv)
    throw InputError("--explain has no place in a row of CSV. Use --format text or json.");
  const Settings given = request.settings();
  const Scenario scenario = read_scenario(given);
  const EngineOptions options{.fold = !request.has("no-fold"),
                              .reuse = !request.has("no-reuse"),
                              .timeline = request.has("trace") || request.has("explain")};
  const Prediction prediction =
      at_location({given.source()}, [&] { return simulate(scenario, options); });

  std::vector<std::string> warnings = scenario.warnings;
  OutputFiles files;
  if (request.has("out") && add_run_folder(files, request.value("out"), scenario, prediction)) {
    warnings.push_back("replaced the earlier results in " + request.value("out") + ".");
  }
  if (request.has("trace")) add_timeline(files, request.value("trace"), prediction);
  files.commit();

  request.warn(warnings);
  const std::optional<Explanation> explanation =
      request.has("explain") ? std::optional(explain(scenario, prediction)) : std::nullopt;
  if (format == Format::text) {
    write_run_summary(request.out, scenario, prediction);
    if (explanation) write_explanation(request.out, prediction, *explanation);
    // Last, and after a flush, because it simulates a dozen other jobs.
    if (request.out.flush(); !prediction.fits)
      write_remedies(request.out, scenario, prediction, find_remedies(given, prediction));
    return 0;
  }
  std::vector<Table> tables = run_tables(prediction);
  if (explanation) std::ranges::copy(explanation_tables(*explanation), std::back_inserter(tables));
  request.print(run_record(scenario, prediction), tables);
  return 0;
}

}  // namespace

Command run_command() {
  return {"run",
          "CONFIG",
          "Simulate one training step of a config file, or of a built-in example.",
          "stepcast run llama3-70b --set parallel.tp=8 --out tp8",
          {set_flag,
           format_flag,
           {"out", "DIR", "write results.csv, devices.csv and the resolved config.yaml"},
           {"trace", "FILE", "write a timeline for ui.perfetto.dev"},
           {"explain", nullptr,
            "add the critical path, the tensors at the peak, and what faster hardware would gain"},
           {"no-fold", nullptr, "simulate every rank; slower, with the same result"},
           {"no-reuse", nullptr, "simulate every operator; slower, with the same result"}},
          run};
}

}  // namespace stepcast::cli
