#include "results/plots/plot.h"

#include <fmt/format.h>

#include "core/files.h"
#include "results/command.h"
#include "scenario/config/presets.h"

namespace stepcast {
namespace {

namespace fs = std::filesystem;

struct PlotRequest : Request {
  using Request::Request;
  ConfigInput input = config_options(
      "CSV|DIR|CONFIG", "the CSV to plot",
      "A CSV of results, a folder that --out wrote, or a config to simulate and draw.");
  std::optional<Path> output =
      plot_option("output", "Write the picture to this SVG, PNG or PDF file.");
  PlotOptions plot{
      option<PlotKind>(
          "kind", "KIND",
          "Draw a breakdown, pareto, heatmap, scaling, cost, ranking, accuracy, pipeline, "
          "memory, stages or links plot. The default is the one that suits the results."),
      {column("x", "Put this key along the bottom of a heatmap or a scaling plot."),
       column("y", "Put this key up the side of a heatmap."),
       column("value", "Show this metric in a heatmap or a scaling plot.")}};
  std::optional<std::string> title = option("title", "TEXT", "Replace the plot's title.");

  std::string column(const char* name, const char* help) {
    return lowercase(option(name, "COLUMN", help).value_or(""));
  }
};

bool names_config(const ConfigInput& input) {
  const std::string extension = lowercase(fs::path(input.name).extension().string());
  return input.text || extension == ".yaml" || extension == ".yml" || extension == ".json" ||
         (!path_exists(input.name) && find_preset("examples", input.name));
}

Figure draw_config(const ConfigInput& config, const PlotOptions& options) {
  if (options.kind && *options.kind < PlotKind::pipeline) {
    throw InputError(
        fmt::format("a {} plot needs a CSV of results. Of a config, there are pipeline, memory, "
                    "stages and links.",
                    name_of(*options.kind)));
  }
  return simulate_and_draw(read_scenario(config.settings()), options);
}

Figure draw_results(fs::path path, const PlotOptions& options, std::vector<std::string>& warnings) {
  if (type_of_file(path) == fs::file_type::directory) {
    path /= !path_exists(path / "results.csv") && path_exists(path / "validation.csv")
                ? "validation.csv"
                : "results.csv";
  }
  if (path.filename() == "links.csv" ||
      (options.kind == PlotKind::links && path.filename() != "results.csv")) {
    if (options.kind.value_or(PlotKind::links) != PlotKind::links)
      throw InputError("links.csv has only the plot `links`. Leave out --kind.");
    check_plot_columns(PlotKind::links, options.columns);
    return link_chart(CsvTable::read(path, {"utilisation"}));
  }
  const ResultTable table = ResultTable::read(path);
  const PlotKind kind = choose_plot(table, options);
  const bool is_run_folder = table.is_one_run() && path.filename() == "results.csv" &&
                             path_exists(path.replace_filename("config.yaml"));
  const bool is_overview = is_run_folder && !options.kind && kind == PlotKind::breakdown;
  if (kind < PlotKind::pipeline && !is_overview) return draw_table(table, options);
  const StoredRun run = simulate_stored_config(table);
  if (!run.difference.empty()) warnings.push_back(run.difference);
  return draw_run(run, options.kind);
}

Report plot_input(const PlotRequest& request) {
  if (!request.output && !request.caller_shows_figures()) throw missing_error("--output");
  const bool is_config = names_config(request.input);
  if (!is_config && !request.input.overrides.empty())
    throw InputError("--set applies to a config, and not to results.");
  Report report;
  Figure figure = is_config ? draw_config(request.input, request.plot)
                            : draw_results(request.input.name, request.plot, report.warnings);
  if (request.title) figure.set_title(*request.title);
  report.plots = {{[figure] { return figure; }, request.output}};
  return report;
}

}  // namespace

Command plot_command() {
  return make_command(
      plot_input,
      {"plot", 50, "Draw results, from their CSV or folder, or one run from its config.",
       "stepcast plot llama3-70b --kind memory --output memory.svg"});
}

}  // namespace stepcast
