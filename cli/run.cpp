#include "cli/command.h"
#include "results/fields.h"
#include "results/run_files.h"
#include "results/summary.h"

namespace stepcast::cli {
namespace {

int run(const Request& request) {
  const Format format = request.format();
  const Settings given = request.settings();
  const Scenario scenario = read_scenario(given);
  const EngineOptions options{.fold = !request.has("no-fold"),
                              .reuse = !request.has("no-reuse"),
                              .timeline = request.has("trace")};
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
  if (format == Format::text) {
    write_run_summary(request.out, scenario, prediction, find_remedies(given, prediction));
  } else {
    request.print(run_record(scenario, prediction), run_tables(prediction));
  }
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
           {"no-fold", nullptr, "simulate every rank; slower, with the same result"},
           {"no-reuse", nullptr, "simulate every operator; slower, with the same result"}},
          run};
}

}  // namespace stepcast::cli
