#include "results/plots/plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include <sstream>

#include "core/files.h"
#include "core/lists.h"
#include "core/seal.h"
#include "results/network/links.h"
#include "results/plots/gnuplot.h"
#include "results/run_files.h"
#include "scenario/config/presets.h"

namespace stepcast {
namespace fs = std::filesystem;
namespace {

/// Of an SVG. Nothing at the start of a PNG or a PDF tells who made it.
constexpr std::string_view gnuplot_opening =
    R"(<?xml version="1.0" encoding="utf-8"  standalone="no"?>)";

/// More bars than this leave out too much to be the first picture.
constexpr int most_rows_for_bars = 40;

bool is_config(const std::string& input) {
  const std::string extension = lowercase(fs::path(input).extension().string());
  return extension == ".yaml" || extension == ".yml" || extension == ".json" ||
         (!is_there(input) && find_preset("examples", input));
}

fs::path config_beside(const ResultTable& table) {
  return fs::path(table.csv().source()).replace_filename("config.yaml");
}

TimedRun run_config(const std::string& path, const std::vector<std::string>& overrides) {
  TimedRun run{read_scenario(load_settings(path, overrides))};
  run.prediction = at_location(
      {path}, [&] { return simulate(run.scenario, {.timeline = true, .links = true}); });
  return run;
}

Figure draw_run(const TimedRun& run, std::optional<PlotKind> kind) {
  if (kind == PlotKind::links) {
    std::ostringstream csv;
    write_links_csv(csv, run.scenario, run.prediction);
    return link_chart(CsvTable(csv.str(), run.scenario.settings.source(), {"tier"}));
  }
  const PlotKind usual = run.scenario.job.layout.pp > 1 ? PlotKind::pipeline : PlotKind::memory;
  return kind.value_or(usual) == PlotKind::pipeline ? pipeline_chart(run.scenario, run.prediction)
                                                    : memory_chart(run.scenario, run.prediction);
}

Figure draw_run_beside(const ResultTable& table, std::optional<PlotKind> kind) {
  const TimedRun run = run_beside(table);
  Figure figure = draw_run(run, kind);
  if (!run.difference.empty()) figure.warn(run.difference);
  return figure;
}

bool has_layout_of(const ResultRow& row, const Job& job) {
  const auto is = [&](const char* column, std::int64_t value) {
    return row.has(column) && row.count(column) == value;
  };
  const Layout& layout = job.layout;
  return is("dp", layout.dp) && is("tp", layout.tp) && is("pp", layout.pp) && is("sp", layout.sp) &&
         is("micro_batch", job.training.micro_batch);
}

PlotKind choose_kind(const ResultTable& table, const PlotOptions& options) {
  const ChartColumns& columns = options.columns;
  if (options.kind) return *options.kind;
  if (!columns.y.empty()) return PlotKind::heatmap;
  if (!columns.x.empty()) return PlotKind::scaling;
  if (columns.value.empty()) return suitable_plots(table).front();
  return length(table.keys()) > 1 ? PlotKind::heatmap : PlotKind::scaling;
}

void check_columns(PlotKind kind, const ChartColumns& columns) {
  const bool takes_some = kind == PlotKind::heatmap || kind == PlotKind::scaling;
  if (!takes_some && !(columns.x + columns.y + columns.value).empty()) {
    throw InputError(
        fmt::format("a {} plot has fixed axes. Leave out --x, --y and --value.", name_of(kind)));
  }
  if (kind == PlotKind::scaling && !columns.y.empty())
    throw InputError("a scaling plot shows --value against --x. Leave out --y.");
}

SealedKind seal_of(ImageFormat format) {
  if (format == ImageFormat::svg) return SealedKind::svg;
  return format == ImageFormat::png ? SealedKind::png : SealedKind::pdf;
}

}  // namespace

std::vector<PlotKind> suitable_plots(const ResultTable& table) {
  if (table.kind() == ResultTable::Kind::validation) return {PlotKind::accuracy};
  std::vector<PlotKind> kinds;
  const auto add = [&](PlotKind kind, bool suits) {
    if (suits && !contains(kinds, kind)) kinds.push_back(kind);
  };
  const bool is_sweep = table.kind() == ResultTable::Kind::runs;
  const bool is_comparison = table.kind() == ResultTable::Kind::comparison;
  const bool has_costs =
      std::ranges::any_of(table.fitting(), [](const ResultRow& row) { return row.has("cost"); });
  const bool has_memory = table.csv().has("peak_memory_gib") && length(table.rows()) > 1 &&
                          !steps_differ_in_size(table);
  const bool is_long = length(simulated_rows(table)) > most_rows_for_bars;
  const bool scales =
      table.varies("devices") && table.csv().has("tokens_per_s") && !table.fitting().empty();
  add(PlotKind::cost, has_costs && is_comparison);
  add(PlotKind::scaling, is_sweep && scales);
  add(PlotKind::heatmap, is_sweep && length(table.keys()) == 2);
  add(PlotKind::pareto, has_memory && (is_long || !table.csv().has("compute_s")));
  add(PlotKind::breakdown, table.csv().has("compute_s") || kinds.empty());
  add(PlotKind::pareto, has_memory && is_sweep);
  add(PlotKind::cost, has_costs && (table.varies("devices") || table.varies("cluster")));
  return kinds;
}

Figure draw_table(const ResultTable& table, const PlotOptions& options) {
  const PlotKind kind = choose_kind(table, options);
  check_columns(kind, options.columns);
  switch (kind) {
    case PlotKind::breakdown:
      return breakdown_chart(table);
    case PlotKind::pareto:
      return pareto_chart(table);
    case PlotKind::heatmap:
      return heat_map(table, options.columns);
    case PlotKind::scaling:
      return scaling_chart(table, options.columns);
    case PlotKind::cost:
      return cost_chart(table);
    case PlotKind::accuracy:
      return accuracy_chart(table);
    default:
      return draw_run_beside(table, kind);
  }
}

Figure draw_input(const std::string& input, const std::vector<std::string>& overrides,
                  const PlotOptions& options) {
  if (is_config(input)) {
    if (options.kind && *options.kind < PlotKind::pipeline) {
      throw InputError(
          fmt::format("a {} plot needs a CSV of results. Of a config, there are "
                      "pipeline, memory and links.",
                      name_of(*options.kind)));
    }
    check_columns(options.kind.value_or(PlotKind::pipeline), options.columns);
    return draw_run(run_config(input, overrides), options.kind);
  }
  if (!overrides.empty()) throw InputError("--set applies to a config, and not to results.");
  fs::path path = input;
  if (std::error_code unreadable; fs::is_directory(path, unreadable)) {
    path /= !is_there(path / "results.csv") && is_there(path / "validation.csv") ? "validation.csv"
                                                                                 : "results.csv";
  }
  if (path.filename() == "links.csv" ||
      (options.kind == PlotKind::links && path.filename() != "results.csv")) {
    if (options.kind.value_or(PlotKind::links) != PlotKind::links)
      throw InputError("links.csv has only the plot `links`. Leave out --kind.");
    check_columns(PlotKind::links, options.columns);
    return link_chart(CsvTable::read(path, {"utilisation"}));
  }
  const ResultTable table = ResultTable::read(path);
  const bool is_one_run = length(table.rows()) == 1 && table.kind() == ResultTable::Kind::runs &&
                          path.filename() == "results.csv" && is_there(config_beside(table));
  if (is_one_run && !options.kind && choose_kind(table, options) == PlotKind::breakdown)
    return draw_run_beside(table, std::nullopt);
  return draw_table(table, options);
}

TimedRun run_beside(const ResultTable& table) {
  const std::string path = config_beside(table).string();
  if (!is_there(path)) {
    throw InputError(fmt::format(
        "this plot simulates the run again, but {} is not there. Plot the config itself.", path));
  }
  TimedRun run = run_config(path, {});
  const double seconds = run.prediction.step_seconds;
  const double gib = in_gib(run.prediction.overall.memory.total);
  // A spreadsheet may have rounded the file.
  const auto agrees = [](const ResultRow& row, const char* column, double value) {
    return !row.has(column) || std::abs(row.number(column) / value - 1) < 1e-3;
  };
  // Predictions move between versions, so an unedited config is also known by its layout.
  const bool is_unedited = has_unedited_config(config_beside(table).parent_path());
  std::vector<ResultRow> rows = table.rows();
  std::erase_if(rows, [&](const ResultRow& row) {
    return !row.is_simulated() || !(agrees(row, "step_time_s", seconds) ||
                                    (is_unedited && has_layout_of(row, run.scenario.job)));
  });
  if (rows.empty()) {
    throw InputError({path}, fmt::format("it gives a step of {:.4g} s, which no row of {} has. "
                                         "Make the results again, or plot the config itself.",
                                         seconds, table.csv().source()));
  }
  if (std::ranges::none_of(rows, [&](const ResultRow& row) {
        return agrees(row, "step_time_s", seconds) && agrees(row, "peak_memory_gib", gib);
      })) {
    run.difference = fmt::format(
        "this version's simulation of config.yaml is drawn, with a step of {:.4g} s and {:.4g} "
        "GiB. The stored results differ, so make them again before you compare the two.",
        seconds, gib);
  }
  return run;
}

ImageFormat image_format_of(const fs::path& path) {
  const std::string extension = path.extension().string();
  if (const auto format = from_name<ImageFormat>(extension.substr(extension.empty() ? 0 : 1)))
    return *format;
  throw InputError(
      fmt::format("cannot tell what kind of picture {} is to be. End its name in "
                  ".svg, .png or .pdf.",
                  path.string()));
}

void check_plot_path(const fs::path& path) {
  check_sealed(path, seal_of(image_format_of(path)), gnuplot_opening);
}

std::vector<std::string> write_plot(const Figure& figure, const fs::path& path) {
  const ImageFormat format = image_format_of(path);
  const std::string script = figure.script(format);
  const std::string image = run_gnuplot(script);
  OutputFiles files;
  add_sealed(
      files, path, seal_of(format), [&](std::ostream& out) { out << image; }, gnuplot_opening);
  files.commit();
  // From U+3000 on: East Asian scripts and emoji, which a server's fonts often lack.
  const auto is_rare = [](unsigned char byte) { return byte >= 0xE3; };
  std::vector<std::string> warnings = figure.warnings();
  if (format != ImageFormat::svg && std::ranges::any_of(script, is_rare)) {
    warnings.emplace_back(
        "if no installed font has a name's letters, gnuplot spoils the picture with large boxes. "
        "Then install one, or plot to SVG.");
  }
  return warnings;
}

}  // namespace stepcast
