#include "cli/command.h"
#include "core/files.h"
#include "results/graph_dot.h"
#include "scenario/graphs.h"

namespace stepcast::cli {
namespace {

Graph chosen_graph(const Request& request, std::vector<std::string>& warnings) {
  if (request.operand && lowercase(*request.operand).ends_with(".csv")) {
    if (request.has("module"))
      throw InputError("--module chooses among a config's modules, and a sheet is one.");
    return sheet_graph(*request.operand, request.values("set"), warnings);
  }
  const Scenario scenario = read_scenario(request.settings());
  warnings = scenario.model_warnings;
  return module_graph(
      scenario, request.has("module") ? request.choice<ModuleName>("module") : ModuleName::layer);
}

int draw(const Request& request) {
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
           {"output", "FILE", "write to this .dot file, instead of to standard output"}},
          draw};
}

}  // namespace stepcast::cli
