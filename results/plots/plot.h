#pragma once

// Chooses the chart for a table of results, or for one run.

#include <optional>

#include "results/fields.h"
#include "results/plots/charts.h"

namespace stepcast {

enum class PlotKind : std::uint8_t {
  breakdown,
  pareto,
  heatmap,
  scaling,
  cost,
  ranking,
  accuracy,
  /// The remaining kinds show one run, and so need its config. `links` also takes a links.csv.
  pipeline,
  memory,
  stages,
  links
};
template <>
inline constexpr auto enum_names<PlotKind> =
    std::array{"breakdown", "pareto",   "heatmap", "scaling", "cost", "ranking",
               "accuracy",  "pipeline", "memory",  "stages",  "links"};

struct PlotOptions {
  /// If absent, the one that suits the table best.
  std::optional<PlotKind> kind;
  ChartColumns columns;
  /// For the pipeline.
  Zoom zoom;
};

/// The kinds that suit the table, the best first.
std::vector<PlotKind> suitable_plots(const ResultTable& table);
PlotKind choose_plot(const ResultTable& table, const PlotOptions& options);
/// Throws an InputError if columns are named that this kind of plot has no use for.
void check_plot_columns(PlotKind kind, const ChartColumns& columns);
/// For the kinds that show a table, rather than one run.
Figure draw_table(const ResultTable& table, const PlotOptions& options);

/// Without a kind, it draws the pipeline if there is one, and otherwise the memory.
Figure draw_run(const SimulatedRun& run, std::optional<PlotKind> kind, const Zoom& zoom = {});
/// Simulates with the timelines and link loads that `draw_run` needs.
SimulatedRun simulate_for_plots(const Settings& settings);
/// Simulates with no more than that plot needs, and draws it.
Figure simulate_and_draw(const Scenario& scenario, const PlotOptions& options);

struct StoredRun : SimulatedRun {
  /// Says how it differs from its row in a table that another version wrote. Empty if it doesn't.
  std::string difference;
};
/// Simulates the config.yaml in the table's folder. Throws an InputError unless that is the config
/// of one of the table's rows.
StoredRun simulate_stored_config(const ResultTable& table);

}  // namespace stepcast
