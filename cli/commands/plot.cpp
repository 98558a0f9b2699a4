#include "results/plots/plot.h"

#include "cli/command.h"

namespace stepcast::cli {
namespace {

int plot(const Request& request) {
  const std::string& input = request.required_operand("the CSV to plot");
  const std::string& output = request.value("output");
  check_plot_path(output);
  const auto column = [&](const std::string& flag) {
    return request.has(flag) ? lowercase(request.value(flag)) : "";
  };
  PlotOptions options{.columns = {column("x"), column("y"), column("value")}};
  if (request.has("kind")) options.kind = request.choice<PlotKind>("kind");
  Figure figure = draw_input(input, request.values("set"), options);
  if (request.has("title")) figure.retitle(request.value("title"));
  request.warn(write_plot(figure, output));
  return 0;
}

}  // namespace

Command plot_command() {
  return {"plot",
          "CSV|DIR|CONFIG",
          "Draw results, from their CSV or folder, or one run from its config. Needs gnuplot.",
          "stepcast plot llama3-70b --kind memory --output memory.svg",
          {{"output", "FILE", "the picture: .svg, .png or .pdf"},
           {"kind", "KIND",
            "breakdown, pareto, heatmap, scaling, cost, accuracy, pipeline, memory or links; by "
            "default what suits the results"},
           {"x", "COLUMN", "for heatmap and scaling: the key along the bottom"},
           {"y", "COLUMN", "for heatmap: the key up the side"},
           {"value", "COLUMN", "for heatmap and scaling: the figure to show"},
           {"title", "TEXT", "replace the title"},
           set_flag},
          plot};
}

}  // namespace stepcast::cli
