#include "results/plots/plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "core/lists.h"
#include "core/quantity.h"
#include "results/links.h"
#include "results/run_files.h"

namespace stepcast {
namespace {

/// A bar chart of a longer table leaves out too many rows to be the default plot.
constexpr int max_rows_for_bars = 40;

bool has_layout_of(const ResultRow& row, const Job& job) {
  const auto is = [&](const char* column, std::int64_t value) {
    return row.has(column) && row.count(column) == value;
  };
  const Layout& layout = job.layout;
  return is("dp", layout.dp) && is("tp", layout.tp) && is("pp", layout.pp) && is("sp", layout.sp) &&
         is("micro_batch", job.training.micro_batch);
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
  const bool is_long = length(simulated_rows(table)) > max_rows_for_bars;
  const bool scales =
      table.varies("devices") && table.csv().has("tokens_per_s") && !table.fitting().empty();
  add(PlotKind::cost, has_costs && is_comparison);
  add(PlotKind::ranking, is_comparison && table.csv().has("days_low") && !table.fitting().empty());
  add(PlotKind::scaling, is_sweep && scales);
  add(PlotKind::heatmap, is_sweep && length(table.keys()) == 2);
  add(PlotKind::pareto, has_memory && (is_long || !table.csv().has("compute_s")));
  add(PlotKind::breakdown, table.csv().has("compute_s") || kinds.empty());
  add(PlotKind::pareto, has_memory && is_sweep);
  add(PlotKind::cost, has_costs && (table.varies("devices") || table.varies("cluster")));
  return kinds;
}

void check_plot_columns(PlotKind kind, const ChartColumns& columns) {
  const bool takes_some = kind == PlotKind::heatmap || kind == PlotKind::scaling;
  if (!takes_some && !(columns.x + columns.y + columns.value).empty()) {
    throw InputError(
        fmt::format("a {} plot has fixed axes. Leave out --x, --y and --value.", name_of(kind)));
  }
  if (kind == PlotKind::scaling && !columns.y.empty())
    throw InputError("a scaling plot shows --value against --x. Leave out --y.");
}

PlotKind choose_plot(const ResultTable& table, const PlotOptions& options) {
  const ChartColumns& columns = options.columns;
  if (options.kind) {
    check_plot_columns(*options.kind, columns);
    return *options.kind;
  }
  if (!columns.y.empty()) return PlotKind::heatmap;
  if (!columns.x.empty()) return PlotKind::scaling;
  if (columns.value.empty()) return suitable_plots(table).front();
  return length(table.keys()) > 1 ? PlotKind::heatmap : PlotKind::scaling;
}

Figure draw_table(const ResultTable& table, const PlotOptions& options) {
  switch (choose_plot(table, options)) {
    case PlotKind::pareto:
      return pareto_chart(table);
    case PlotKind::heatmap:
      return heat_map(table, options.columns);
    case PlotKind::scaling:
      return scaling_chart(table, options.columns);
    case PlotKind::cost:
      return cost_chart(table);
    case PlotKind::ranking:
      return ranking_chart(table);
    case PlotKind::accuracy:
      return accuracy_chart(table);
    default:
      return breakdown_chart(table);
  }
}

Figure draw_run(const SimulatedRun& run, std::optional<PlotKind> kind, const Zoom& zoom) {
  const auto& [scenario, prediction] = run;
  const Layout& layout = scenario.job.layout;
  if (kind == PlotKind::links) {
    std::ostringstream csv;
    write_links_csv(csv, scenario, prediction);
    return link_chart(CsvTable(csv.str(), scenario.settings.source(), {"tier"}));
  }
  const std::string subtitle =
      fmt::format("{} on {} devices of {}: dp {} tp {} pp {}{}, {}.",
                  scenario.settings.text("model.name"), with_commas(layout.mesh().ranks()),
                  scenario.settings.text("cluster.name"), layout.dp, layout.tp, layout.pp,
                  layout.sp > 1 ? fmt::format(" sp {}", layout.sp) : "", name_of(layout.schedule));
  if (kind ? kind == PlotKind::pipeline : layout.pp > 1)
    return pipeline_chart(subtitle, prediction, zoom);
  if (kind == PlotKind::stages) {
    std::vector<Bytes> capacities(prediction.stages.size());
    for (int stage = 0; stage < length(capacities); ++stage)
      capacities[stage] = scenario.device_of(stage).memory;
    return stage_memory_chart(subtitle, capacities, prediction);
  }
  return memory_chart(subtitle, scenario.device_of(prediction.fullest_stage).memory, prediction);
}

SimulatedRun simulate_for_plots(const Settings& settings) {
  SimulatedRun run{read_scenario(settings)};
  run.prediction = at_location({settings.source()}, [&] {
    return simulate(run.scenario, {.timeline = true, .links = true});
  });
  return run;
}

Figure simulate_and_draw(const Scenario& scenario, const PlotOptions& options) {
  const PlotKind kind =
      options.kind.value_or(scenario.job.layout.pp > 1 ? PlotKind::pipeline : PlotKind::memory);
  check_plot_columns(kind, options.columns);
  const EngineOptions needed{
      .timeline = kind == PlotKind::memory, .links = kind == PlotKind::links, .passes = true};
  const Prediction prediction =
      at_location({scenario.settings.source()}, [&] { return simulate(scenario, needed); });
  return draw_run({scenario, prediction}, kind, options.zoom);
}

StoredRun simulate_stored_config(const ResultTable& table) {
  const std::filesystem::path folder = std::filesystem::path(table.csv().source()).parent_path();
  const std::string path = folder / "config.yaml";
  if (!path_exists(path)) {
    throw InputError(fmt::format(
        "this plot simulates the run again, but {} is not there. Plot the config itself.", path));
  }
  StoredRun run{simulate_for_plots(load_settings(path))};
  const double seconds = run.prediction.step_seconds;
  const double gib = in_gib(run.prediction.overall.memory.total);
  // A spreadsheet may have rounded the file.
  const auto agrees = [](const ResultRow& row, const char* column, double value) {
    return !row.has(column) || std::abs(row.number(column) / value - 1) < 1e-3;
  };
  // Predictions move between versions, so an unedited config is also recognised by its layout.
  const bool is_unedited = has_unedited_config(folder);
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

}  // namespace stepcast
