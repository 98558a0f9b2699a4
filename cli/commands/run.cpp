#include <ostream>

#include "cli/command.h"
#include "results/fields.h"
#include "results/network/links.h"
#include "results/run_files.h"
#include "results/summary.h"
#include "scenario/analysis/faster_split.h"
#include "scenario/stragglers.h"
#include "tools/frameworks/emit.h"

namespace stepcast::cli {
namespace {

void check_run_flags(const Request& request) {
  if (request.has("explain") && request.format() == Format::csv) {
    throw InputError("--explain has no place in a row of CSV. Use --format text or json.");
  }
  if (request.has_mode("emit", "megatron") && (request.has("explain") || request.has("format"))) {
    throw InputError("--emit prints flags instead of results. Leave out --explain and --format.");
  }
}

int run(const Request& request) {
  const Format format = request.format();
  check_run_flags(request);
  const Settings given = request.settings();
  const Scenario scenario = read_scenario(given);
  // Before the work, which may be long.
  if (request.has("out")) has_earlier_run(request.value("out"));
  const EngineOptions options{.fold = !request.has("no-fold"),
                              .reuse = !request.has("no-reuse"),
                              .timeline = request.has("trace") || request.has("explain"),
                              .links = request.has("out") || request.has("explain")};
  Prediction prediction =
      at_location({given.source()}, [&] { return simulate(scenario, options); });
  at_location({given.source()}, [&] { add_stragglers(scenario, prediction); });

  std::vector<std::string> warnings = prediction.warnings;
  const auto emit = [&] {
    return megatron_flags(scenario, prediction.step.chunk_layers, warnings);
  };
  const std::string flags = request.has("emit") ? at_location({given.source()}, emit) : "";
  OutputFiles files;
  if (request.has("out") && add_run_folder(files, request.value("out"), scenario, prediction)) {
    warnings.push_back(replacement_warning(request.value("out")));
  }
  if (request.has("trace")) add_timeline(files, request.value("trace"), prediction);
  files.commit();

  request.warn(warnings);
  prediction.warnings = warnings;
  if (request.has("emit")) {
    request.out << flags;
    return 0;
  }
  const std::optional<Explanation> explanation =
      request.has("explain") ? std::optional(explain(scenario, prediction)) : std::nullopt;
  if (format == Format::text) {
    write_run_summary(request.out, scenario, prediction);
    request.out.flush();
    if (const std::optional<Prediction> faster = find_faster_split(scenario, prediction))
      write_faster_split(request.out, scenario, prediction, *faster);
    if (explanation) {
      write_explanation(request.out, prediction, *explanation);
      write_hottest_links(request.out, hottest_links(scenario, prediction));
    }
    // Last, and after a flush, because it simulates a dozen other jobs.
    if (request.out.flush(); !prediction.fits)
      write_remedies(request.out, scenario, prediction, find_remedies(given, prediction));
    return 0;
  }
  std::vector<Table> tables = run_tables(prediction);
  if (explanation) {
    std::ranges::copy(explanation_tables(*explanation), std::back_inserter(tables));
    tables.push_back(hottest_links(scenario, prediction));
  }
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
           {"out", "DIR", "write results.csv, devices.csv, links.csv and the resolved config.yaml"},
           {"trace", "FILE", "write a timeline for ui.perfetto.dev"},
           {"explain", nullptr,
            "add the critical path, the tensors at the peak, what faster hardware would gain, and "
            "the hottest links"},
           {"emit", "megatron", "print the flags that launch this layout, instead of the results"},
           {"no-fold", nullptr, "simulate every rank; slower, with the same result"},
           {"no-reuse", nullptr, "simulate every operator; slower, with the same result"}},
          run};
}

}  // namespace stepcast::cli
