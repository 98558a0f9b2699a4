// Scatter plots: training days against cost, and predicted against measured step time.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/plain_text.h"
#include "core/quantity.h"
#include "results/display.h"
#include "results/plots/charts.h"

namespace stepcast {
namespace {

constexpr int max_named_points = 30;
constexpr int many_points = 200;

struct Scatter {
  std::vector<ResultRow> rows;
  std::vector<double> xs;
  std::vector<double> ys;
};

Scatter scatter_of(const ResultTable& table, const std::vector<ResultRow>& rows,
                   const std::string& x, const std::string& y) {
  table.csv().require({x, y});
  Scatter scatter;
  for (const ResultRow& row : rows) {
    if (!row.has(x) || !row.has(y)) continue;
    scatter.rows.push_back(row);
    scatter.xs.push_back(row.positive(x));
    scatter.ys.push_back(y == "cost" ? row.number(y) : row.positive(y));
  }
  if (scatter.rows.empty()) {
    throw InputError({table.csv().source()},
                     fmt::format("no row has both {} and {}, so there is nothing to draw.", x, y));
  }
  return scatter;
}

/// Draws a series for each value of `column` if their legend fits in `room` characters, and
/// otherwise a single series.
void draw_groups(Figure& figure, const Scatter& scatter, const std::string& column, int room) {
  const Style style{.size = length(scatter.rows) > many_points ? 0.5 : 1};
  std::vector<std::pair<std::string, Figure::Rows>> groups;
  Figure::Rows all;
  for (int index = 0; index < length(scatter.rows); ++index) {
    const std::string name = excerpt(scatter.rows[index].text(column), 30);
    auto group = std::ranges::find(groups, name, &std::pair<std::string, Figure::Rows>::first);
    if (group == groups.end()) {
      group = groups.insert(group, {name, {}});
      room -= length(name) + 8;
    }
    all.push_back({scatter.xs[index], scatter.ys[index]});
    group->second.push_back(all.back());
  }
  if (room < 0 || groups.size() > colour::series.size()) {
    figure.draw_series(all, 0, style, "");
    return;
  }
  for (int series = 0; series < length(groups); ++series) {
    std::ranges::sort(groups[series].second);
    figure.draw_series(groups[series].second, series, style, groups[series].first);
  }
}

}  // namespace

Figure cost_chart(const ResultTable& table) {
  const Scatter scatter = scatter_of(table, table.fitting(), "days", "cost");
  const ResultRow& best = scatter.rows.front();
  if (table.kind() == ResultTable::Kind::comparison) return options_scatter(table, scatter.rows);
  std::string subtitle = subject_of(table);
  add_sentence(subtitle, "Failures are included.");
  Figure figure("Days against cost", subtitle, {.left = 110});
  figure.footnotes(footnotes_on(table, scatter.rows, "it has no price"));

  const std::vector<double>& days = scatter.xs;
  const std::vector<double>& costs = scatter.ys;
  figure.axis("x", "Time to train (days)", Scale::around(days));
  figure.axis("y", cost_label(best), Scale::tight(costs));

  draw_groups(figure, scatter, "cluster", 108);
  const int named = length(scatter.rows) > max_named_points ? 0 : length(scatter.rows);
  for (int index = 0; index < named; ++index) figure.keep_clear(days[index], costs[index]);
  for (int index = 0; index < named; ++index)
    figure.annotate(excerpt(table.label(scatter.rows[index]), 40), days[index], costs[index]);
  return figure;
}

Figure accuracy_chart(const ResultTable& table) {
  const Scatter scatter = scatter_of(table, table.rows(), "measured_step_time_s", "step_time_s");
  double sum = 0;
  std::vector<double> times = scatter.xs;
  for (int index = 0; index < length(scatter.ys); ++index) {
    sum += std::abs(scatter.ys[index] / scatter.xs[index] - 1);
    times.push_back(scatter.ys[index]);
  }
  const int runs = length(scatter.rows);
  Figure figure("Predicted against measured",
                fmt::format("{}, with a mean absolute error of {:.1f}% a run.",
                            counted(runs, "run", "runs"), 100 * sum / runs),
                {.bottom = 700});
  const Scale scale = Scale::logarithmic(times);
  figure.axis("x", "Measured step time (s)", scale);
  figure.axis("y", "Predicted step time (s)", scale);
  Figure::Rows band;
  for (const double time : {scale.low, scale.low / 0.9, scale.high / 1.1, scale.high})
    band.push_back({time, std::max(0.9 * time, scale.low), std::min(1.1 * time, scale.high)});
  std::ranges::sort(band);
  figure.draw(band, {Style::Mark::band, "#dddddd"}, "within 10%");
  figure.draw({{scale.low, scale.low}, {scale.high, scale.high}},
              {Style::Mark::line, colour::faint_ink});
  const bool has_groups =
      std::ranges::all_of(scatter.rows, [](const ResultRow& row) { return row.has("group"); });
  draw_groups(figure, scatter, has_groups ? "group" : "suite", 135);
  return figure;
}

}  // namespace stepcast
