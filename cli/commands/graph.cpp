#include "cli/command.h"
#include "core/files.h"
#include "core/quantity.h"
#include "results/dot/graph_dot.h"
#include "scenario/config/schema.h"
#include "scenario/graphs.h"
#include "scenario/simulate.h"

namespace stepcast::cli {
namespace {

bool is_sheet(const std::string& path) { return lowercase(path).ends_with(".csv"); }

Graph chosen_graph(const Request& request, std::vector<std::string>& warnings) {
  if (request.operand && is_sheet(*request.operand)) {
    if (request.has("module"))
      throw InputError("--module chooses among a config's modules, and a sheet is one.");
    return sheet_graph(*request.operand, request.values("set"), warnings);
  }
  const Scenario scenario = read_scenario(request.settings());
  warnings = scenario.model_warnings;
  return module_graph(
      scenario, request.has("module") ? request.choice<ModuleName>("module") : ModuleName::layer);
}

int draw_devices(const Request& request) {
  if (request.has("module") || (request.operand && is_sheet(*request.operand)))
    throw InputError("--device draws all modules of a config, and takes no --module and no sheet.");
  const Scenario scenario = read_scenario(request.settings());
  std::optional<Rank> rank;
  if (const std::string& device = request.value("device"); !same_name(device, "all")) {
    const std::string last = std::to_string(scenario.job.layout.mesh().ranks() - 1);
    check_value({"--device", {ValueType::Kind::count, "0", last}}, device);
    rank = static_cast<Rank>(parse_count(device));
  }
  const TrainingStep step = simulate(scenario).step;
  request.warn(scenario.model_warnings);
  const auto write = [&](std::ostream& out) { write_device_dot(out, step, rank); };
  if (!request.has("output")) {
    write(request.out);
    return 0;
  }
  OutputFiles files;
  const std::filesystem::path path = dot_path(request.value("output"));
  rank ? files.add(path, write) : add_device_dots(files, path.string(), step);
  files.commit();
  return 0;
}

int draw(const Request& request) {
  if (request.has("device")) return draw_devices(request);
  std::vector<std::string> warnings;
  const Graph graph = chosen_graph(request, warnings);
  request.warn(warnings);
  if (!request.has("output")) {
    write_dot(request.out, graph);
    return 0;
  }
  OutputFiles files;
  files.add(dot_path(request.value("output")), [&](std::ostream& out) { write_dot(out, graph); });
  files.commit();
  return 0;
}

}  // namespace

Command graph_command() {
  return {"graph",
          "CONFIG",
          "Write a module's sharded graph as DOT, or check and draw one sheet (a .csv).",
          "stepcast graph llama3-70b --module layer --output layer.dot",
          {set_flag,
           {"module", "NAME", "embedding, layer (the default), expert-layer or head"},
           {"device", "N|all",
            "instead, all that this rank runs; or all ranks, with %d in --output a file for each"},
           {"output", "FILE", "write to this .dot file, instead of to standard output"}},
          draw};
}

}  // namespace stepcast::cli
