#pragma once

#include <filesystem>
#include <optional>

#include "results/plots/charts.h"

namespace stepcast {

enum class PlotKind : std::uint8_t {
  breakdown,
  pareto,
  heatmap,
  scaling,
  cost,
  accuracy,
  /// These show one run, and so need its config, or for the last its links.csv.
  pipeline,
  memory,
  links
};
template <>
inline constexpr auto enum_names<PlotKind> = std::array{
    "breakdown", "pareto", "heatmap", "scaling", "cost", "accuracy", "pipeline", "memory", "links"};

struct PlotOptions {
  /// If absent, the one that suits the table best.
  std::optional<PlotKind> kind;
  ChartColumns columns;
};

/// Those that suit the table, the best first.
std::vector<PlotKind> suitable_plots(const ResultTable& table);

Figure draw_table(const ResultTable& table, const PlotOptions& options);
/// `input` is a CSV, a folder of results, or a config. Only a config takes overrides.
Figure draw_input(const std::string& input, const std::vector<std::string>& overrides,
                  const PlotOptions& options);

/// A run with its timelines.
struct TimedRun {
  Scenario scenario;
  Prediction prediction;
  /// How it differs from its row in a table that another version wrote. Empty if it doesn't.
  std::string difference;
};
/// Simulates the config.yaml in the table's folder. Throws an InputError unless that is the config
/// of one of the table's rows.
TimedRun run_beside(const ResultTable& table);

/// By the file's extension. Throws an InputError for any other.
ImageFormat image_format_of(const std::filesystem::path& path);
/// The same, and also if a picture is there that would be lost.
void check_plot_path(const std::filesystem::path& path);
/// Returns warnings.
std::vector<std::string> write_plot(const Figure& figure, const std::filesystem::path& path);

}  // namespace stepcast
