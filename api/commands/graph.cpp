#include <sstream>

#include "core/seal.h"
#include "results/command.h"
#include "results/dot/graph_dot.h"
#include "scenario/graphs.h"

namespace stepcast {
namespace {

struct GraphRequest : Request {
  using Request::Request;
  ConfigInput config = config_options(
      "CONFIG|SHEET", "the config file",
      "A config file, a built-in example, or one sharding spreadsheet (.csv) to check and draw.");
  std::string module = option_or<std::string>(
      "module", "NAME", "layer",
      "Draw the embedding, layer, expert-layer, head, or a layer type by its name.");
  std::optional<std::string> device = option(
      "device", "N|all",
      "Draw all that this rank runs, or all ranks. With %d in --output, each rank gets a file.");
  std::optional<Path> output =
      dot_option("output", "Write to this .dot file, not standard output.");

  [[nodiscard]] bool has_sheet() const { return lowercase(config.name).ends_with(".csv"); }
};

Report dot_report(const GraphRequest& request, const std::vector<std::string>& warnings,
                  const FileWriter& write) {
  if (!request.output) {
    std::ostringstream dot;
    write_sealed(dot, ChecksummedFormat::dot, write);
    return {.text = {std::move(dot).str()}, .warnings = warnings};
  }
  OutputFiles files;
  add_sealed(files, *request.output, ChecksummedFormat::dot, write);
  return {.warnings = warnings, .files = files.commit()};
}

Report draw_devices(const GraphRequest& request) {
  if (request.has("module") || request.has_sheet())
    throw InputError("--device draws all modules of a config, and takes no --module and no sheet.");
  const Scenario scenario = read_scenario(request.config.settings());
  std::optional<Rank> rank;
  if (!same_name(*request.device, "all")) {
    const std::string last = std::to_string(scenario.job.layout.mesh().ranks() - 1);
    rank = parse_option<Rank>("device", *request.device, key_type::count("0", last));
  }
  const TrainingStep step = lowered_step(scenario);
  if (rank || !request.output) {
    return dot_report(request, scenario.model_warnings,
                      [&](std::ostream& out) { write_device_dot(out, step, rank); });
  }
  OutputFiles files;
  add_device_dots(files, request.output->string(), step);
  return {.warnings = scenario.model_warnings, .files = files.commit()};
}

Graph chosen_graph(const GraphRequest& request, std::vector<std::string>& warnings) {
  if (request.has_sheet()) {
    if (request.has("module"))
      throw InputError("--module chooses among a config's modules, and a sheet is one.");
    return sheet_graph(request.config.name, request.config.overrides, warnings);
  }
  const Scenario scenario = read_scenario(request.config.settings());
  warnings = scenario.model_warnings;
  return module_graph(scenario, request.module);
}

Report draw_graph(const GraphRequest& request) {
  if (request.device) return draw_devices(request);
  std::vector<std::string> warnings;
  const Graph graph = chosen_graph(request, warnings);
  return dot_report(request, warnings, [&](std::ostream& out) { write_dot(out, graph); });
}

}  // namespace

Command graph_command() {
  return make_command(
      draw_graph,
      {"graph", 140, "Write a module's sharded graph as DOT, or check and draw one sheet (a .csv).",
       "stepcast graph llama3-70b --module layer --output layer.dot"});
}

}  // namespace stepcast
