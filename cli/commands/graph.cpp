#include "cli/command.h"
#include "core/seal.h"
#include "results/dot/graph_dot.h"
#include "scenario/graphs.h"

namespace stepcast::cli {
namespace {

bool has_sheet(const Request& request) {
  return request.operand && lowercase(*request.operand).ends_with(".csv");
}

Graph chosen_graph(const Request& request, std::vector<std::string>& warnings) {
  if (has_sheet(request)) {
    if (request.has("module"))
      throw InputError("--module chooses among a config's modules, and a sheet is one.");
    return sheet_graph(*request.operand, request.values("set"), warnings);
  }
  const Scenario scenario = read_scenario(request.settings());
  warnings = scenario.model_warnings;
  return module_graph(scenario, request.choice("module", ModuleName::layer));
}

void write_output(const Request& request, const std::function<void(std::ostream&)>& write) {
  if (!request.has("output")) return write_sealed(request.out, SealedKind::dot, write);
  OutputFiles files;
  add_sealed(files, dot_path(request.value("output")), SealedKind::dot, write);
  files.commit();
}

void draw_module(const Request& request) {
  std::vector<std::string> warnings;
  const Graph graph = chosen_graph(request, warnings);
  request.warn(warnings);
  write_output(request, [&](std::ostream& out) { write_dot(out, graph); });
}

void draw_devices(const Request& request) {
  if (request.has("module") || has_sheet(request))
    throw InputError("--device draws all modules of a config, and takes no --module and no sheet.");
  const Scenario scenario = read_scenario(request.settings());
  std::optional<Rank> rank;
  if (!same_name(request.value("device"), "all"))
    rank = request.count("device", 0, scenario.job.layout.mesh().ranks() - 1);
  const TrainingStep step = lowered_step(scenario);
  request.warn(scenario.model_warnings);
  if (rank || !request.has("output"))
    return write_output(request, [&](std::ostream& out) { write_device_dot(out, step, rank); });
  OutputFiles files;
  add_device_dots(files, dot_path(request.value("output")).string(), step);
  files.commit();
}

int draw(const Request& request) {
  request.has("device") ? draw_devices(request) : draw_module(request);
  return 0;
}

}  // namespace

Command graph_command() {
  return {"graph",
          "CONFIG|SHEET",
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
