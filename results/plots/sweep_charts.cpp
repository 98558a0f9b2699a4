// Charts of a metric against the swept keys. Of rows at the same position, the fastest is drawn.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/plain_text.h"
#include "core/quantity.h"
#include "results/display.h"
#include "results/plots/charts.h"
#include "results/studies/presentation.h"

namespace stepcast {
namespace {

std::string shown_value(const std::string& value) {
  const std::optional<double> number = as_number(value);
  const bool is_count = number && std::abs(*number) < 1e15 && *number == std::floor(*number);
  return is_count ? with_commas(checked_round(*number)) : value;
}

/// Drops labels evenly until the rest have room.
Ticks thinned(const Ticks& ticks, int room_for) {
  const int stride = static_cast<int>(divide_up(length(ticks), std::max(room_for, 1)));
  Ticks kept;
  for (int index = 0; index < length(ticks); index += stride) kept.push_back(ticks[index]);
  return kept;
}

/// A categorical axis, on which a key's values are one unit apart.
struct Categories {
  Categories(const ResultTable& table, const std::string& key) {
    for (const std::string& value : table.values(key)) {
      position_of[value] = length(ticks);
      ticks.emplace_back(length(ticks), excerpt(shown_value(value), 30));
      chars = std::max(chars, length(ticks.back().second));
    }
    if (ticks.empty()) throw InputError(table.csv().header_location(), key + " has no values.");
  }

  [[nodiscard]] Scale scale() const { return {-0.5, length(ticks) - 0.5}; }
  [[nodiscard]] int fitting_across(int pixels) const {
    return static_cast<int>(pixels / (Figure::char_width * (chars + 2)));
  }

  std::map<std::string, int> position_of;
  Ticks ticks;
  int chars = 0;
};

/// The first key that isn't `other`.
std::string key_besides(const ResultTable& table, const std::string& other, std::string_view flag) {
  for (const std::string& key : table.keys()) {
    if (key != other) return key;
  }
  throw InputError({table.csv().source()},
                   fmt::format("too few keys vary for this plot. Name a column with {}.", flag));
}

using MapCells = std::map<std::pair<int, int>, ResultRow>;

bool has_value(const ResultRow& row, const Column& column) {
  return row.fits() && row.has(column.name);
}

double value_of(const ResultRow& row, const Column& column) {
  return row.number(column.name) * (column.is_percent ? 100 : 1);
}

void write_in_cells(Figure& figure, const MapCells& cells, const Column& value,
                    const Scale& shades) {
  for (const auto& [position, row] : cells) {
    const auto [x, y] = position;
    if (has_value(row, value)) {
      const bool is_dark = shades.position(value_of(row, value)) > 0.5;
      figure.text(value.shown(row), x, y, Figure::Align::center,
                  is_dark ? colour::white : colour::ink);
    } else if (!row.fits()) {
      figure.text(row.is_simulated() ? "no fit" : "invalid", x, y, Figure::Align::center,
                  colour::faint_ink);
    }
  }
}

/// One hue, from light to dark, reads the same with any colour vision and in grey print.
constexpr std::array<std::string_view, 16> blues{
    "#e3f1fa", "#c7e5f7", "#abd9f3", "#8eccf0", "#72c0ec", "#56b4e9", "#45a7de", "#349ad3",
    "#228cc8", "#117fbd", "#0072b2", "#00659e", "#00588a", "#004a75", "#003d61", "#00304d"};

void draw_cells(Figure& figure, const MapCells& cells, const Column& value, bool has_room) {
  std::vector<double> values;
  for (const auto& [position, row] : cells) {
    if (has_value(row, value)) values.push_back(value_of(row, value));
  }
  const double min_value = values.empty() ? 0 : std::ranges::min(values);
  const double span = values.empty() ? 1 : std::ranges::max(values) - min_value;
  const Scale shades{min_value, min_value + (span > 0 ? span : std::abs(min_value) / 10 + 1e-9)};

  const double half_width = has_room ? 0.49 : 0.5;
  const double half_height = has_room ? 0.48 : 0.5;
  Figure::Rows others;
  std::map<int, Figure::Rows> by_shade;
  for (const auto& [position, row] : cells) {
    const auto shade = [&](double number) {
      return std::clamp(static_cast<int>(shades.position(number) * length(blues)), 0,
                        length(blues) - 1);
    };
    const auto [x, y] = position;
    (has_value(row, value) ? by_shade[shade(value_of(row, value))] : others)
        .push_back({x - half_width, x + half_width, y - half_height, y + half_height});
  }
  figure.draw(others, {Style::Mark::box, colour::pale_grey}, has_room ? "" : "no fit, or invalid");
  for (const auto& [shade, boxes] : by_shade)
    figure.draw(boxes, {Style::Mark::box, blues.at(shade)});
  figure.colour_bar(value.heading, shades, blues);
  if (has_room) write_in_cells(figure, cells, value, shades);
}

/// Each curve's name, and its y for each x. The curve with the best row comes first.
using Curves = std::vector<std::pair<std::string, std::map<double, double>>>;

template <class Position>
Curves curves_of(const ResultTable& table, const std::vector<std::string>& keys,
                 const ChartColumns& columns, Position position_of) {
  Curves curves;
  std::map<std::string, int> numbers;
  const Column shown = column_named(columns.value);
  for (const ResultRow& row : table.fitting()) {
    std::vector<std::string> parts;
    parts.reserve(keys.size());
    for (const std::string& key : keys) {
      const std::string value = row.plain(key);
      const bool is_bare = as_number(value) || value == "true" || value == "false";
      parts.push_back(is_bare ? ResultTable::key_and_value(key, value) : value);
    }
    const auto [entry, is_new] =
        numbers.try_emplace(fmt::format("{}", fmt::join(parts, ", ")), length(curves));
    if (is_new) curves.push_back({entry->first, {}});
    if (row.has(columns.x) && row.has(columns.value))
      curves[entry->second].second.try_emplace(position_of(row), value_of(row, shown));
  }
  std::erase_if(curves, [](const auto& curve) { return curve.second.empty(); });
  return curves;
}

void draw_curves(Figure& figure, const Curves& curves) {
  for (int series = 0; series < length(curves); ++series) {
    Figure::Rows points;
    for (const auto& [x, y] : curves[series].second) points.push_back({x, y});
    figure.draw_series(points, series, {.mark = Style::Mark::line_and_points, .line_width = 2},
                       curves[series].first);
  }
}

std::vector<double> heights_of(const Curves& curves) {
  std::vector<double> heights;
  for (const auto& curve : curves) {
    for (const auto& point : curve.second) heights.push_back(point.second);
  }
  return heights;
}

}  // namespace

Figure heat_map(const ResultTable& table, ChartColumns columns) {
  if (columns.y.empty()) columns.y = key_besides(table, columns.x, "--y");
  if (columns.x.empty()) columns.x = key_besides(table, columns.y, "--x");
  if (columns.value.empty())
    columns.value = !table.varies("step_time_s") && table.varies("days") ? "days" : "step_time_s";
  table.csv().require({columns.x, columns.y, columns.value});
  const Categories x_axis(table, columns.x);
  const Categories y_axis(table, columns.y);
  MapCells cells;
  for (const std::vector<ResultRow>& rows : {simulated_rows(table), table.rows()}) {
    for (const ResultRow& row : rows) {
      if (!row.has(columns.x) || !row.has(columns.y)) continue;
      cells.try_emplace({x_axis.position_of.at(row.plain(columns.x)),
                         y_axis.position_of.at(row.plain(columns.y))},
                        row);
    }
  }
  if (cells.empty()) throw InputError({table.csv().source()}, "no row has both of those columns.");
  std::string subtitle = subject_of(table);
  if (cells.size() < table.rows().size())
    add_sentence(subtitle, "Each cell shows its fastest row.");

  Figure::Frame frame{.left = 60 + static_cast<int>(Figure::char_width * y_axis.chars),
                      .right = Figure::width - 150};
  frame.bottom = frame.top + std::clamp(60 * length(y_axis.ticks), 240, 520);
  const int wide = frame.right - frame.left;
  const int lines = (frame.bottom - frame.top) / Figure::line_height;
  const Column value = column_named(columns.value);
  Figure figure(fmt::format("{} by {} and {}", value.heading, columns.y, columns.x), subtitle,
                frame);
  figure.axis("x", columns.x, x_axis.scale(), thinned(x_axis.ticks, x_axis.fitting_across(wide)));
  figure.axis("y", columns.y, y_axis.scale(), thinned(y_axis.ticks, lines));
  draw_cells(figure, cells, value,
             wide / length(x_axis.ticks) >= 60 && length(y_axis.ticks) <= lines);
  return figure;
}

Figure scaling_chart(const ResultTable& table, ChartColumns columns) {
  if (columns.x.empty())
    columns.x = table.varies("devices") ? "devices" : key_besides(table, "", "--x");
  if (columns.value.empty()) columns.value = "tokens_per_s";
  table.csv().require({columns.x, columns.value});
  const Categories x_axis(table, columns.x);
  const bool is_numeric = std::ranges::all_of(
      x_axis.position_of, [](const auto& entry) { return as_number(entry.first).value_or(0) > 0; });
  const auto position_of_value = [&](const std::string& value) {
    return is_numeric ? *as_number(value) : x_axis.position_of.at(value);
  };
  const auto position_of = [&](const ResultRow& row) {
    return position_of_value(row.plain(columns.x));
  };

  // Keys are dropped from the end until the legend has room.
  std::vector<std::string> keys = table.keys();
  std::erase_if(keys, [&](const std::string& key) {
    return key == columns.x || (columns.x == "devices" && key == "cluster.devices");
  });
  const std::size_t all_keys = keys.size();
  const auto is_crowded = [](const Curves& curves) {
    int chars = 0;
    for (const auto& curve : curves) chars += length(curve.first) + 8;
    return curves.size() > colour::series.size() || chars > 108;
  };
  Curves curves = curves_of(table, keys, columns, position_of);
  for (; is_crowded(curves); curves = curves_of(table, keys, columns, position_of)) keys.pop_back();
  if (curves.empty())
    throw InputError({table.csv().source()}, "no row fits, so there is no curve.");
  std::string subtitle = subject_of(table);
  if (!keys.empty())
    add_sentence(subtitle, fmt::format("A curve for each {}.", fmt::join(keys, " and ")));
  if (keys.size() < all_keys) add_sentence(subtitle, "Each point is the fastest of its rows.");

  std::vector<double> positions;
  Ticks ticks;
  for (const std::string& value : table.values(columns.x)) {
    positions.push_back(position_of_value(value));
    ticks.emplace_back(positions.back(), x_axis.ticks[ticks.size()].second);
  }
  std::vector<double> heights = heights_of(curves);
  const Column value = column_named(columns.value);
  const bool by_size =
      columns.x.ends_with("devices") && columns.value == "tokens_per_s" && is_numeric;
  Figure figure(fmt::format("{} by {}", value.heading, columns.x), subtitle, {.left = 110});
  figure.footnotes(footnotes_on(table, table.fitting()));
  figure.axis("x", by_size ? "Devices" : columns.x,
              is_numeric ? Scale::logarithmic(positions) : x_axis.scale(),
              thinned(ticks, x_axis.fitting_across(is_numeric ? 600 : 850)));
  if (by_size) {
    const auto [devices, speed] = *curves.front().second.begin();
    heights.push_back(speed * positions.back() / devices);
    figure.draw({{devices, speed}, {positions.back(), heights.back()}},
                {.mark = Style::Mark::line,
                 .colour = colour::faint_ink,
                 .line_width = 1.5,
                 .dash = Style::Dash::dashed},
                "linear scaling");
  }
  figure.axis("y", value.heading, by_size ? Scale::logarithmic(heights) : Scale::around(heights));
  draw_curves(figure, curves);
  return figure;
}

}  // namespace stepcast
