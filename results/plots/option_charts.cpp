// Charts of a comparison's options, with their ranges. Each device has its colour and shape, and a
// hollow mark has no measured runs behind it.

#include <fmt/format.h>

#include <algorithm>

#include "core/lists.h"
#include "core/plain_text.h"
#include "results/display.h"
#include "results/plots/charts.h"
#include "results/studies/presentation.h"

namespace stepcast {
namespace {

constexpr int max_ranked_options = 40;
constexpr int max_labelled_options = 30;
constexpr int max_option_label_length = 40;
constexpr const char* unmeasured_legend = "hollow: no measured runs";

bool lacks_runs(const ResultRow& row) {
  return row.text("evidence") == "none" || row.text("evidence") == "device";
}

/// Tables of earlier releases have no ranges.
std::pair<double, double> range_of(const ResultRow& row, const std::string& column) {
  const auto end = [&](const char* suffix) {
    return row.number(row.has(column + suffix) ? column + suffix : column);
  };
  return {end("_low"), end("_high")};
}

class DeviceMarks {
 public:
  /// In alphabetical order, so that a device keeps its mark whatever its rank.
  explicit DeviceMarks(const std::vector<ResultRow>& rows)
      : has_hollow_(std::ranges::any_of(rows, lacks_runs)) {
    std::ranges::transform(rows, std::back_inserter(devices_), device_of);
    sort_unique(devices_);
  }

  /// The top of a frame that leaves room for the legend, with two more entries for the limits.
  [[nodiscard]] int frame_top() const {
    std::vector<std::string> entries = devices_;
    entries.insert(entries.end(), {unmeasured_legend, "deadline", "budget"});
    return Figure::Frame().top + Figure::line_height * (Figure::legend_lines(entries) - 1);
  }

  void explain(Figure& figure) const {
    for (const std::string& device : devices_) figure.explain(device, style_of(device));
    if (has_hollow_) figure.explain(unmeasured_legend, {.inside = colour::white});
  }

  void draw_range(Figure& figure, const ResultRow& row, const Figure::Rows& ends,
                  bool is_pale) const {
    figure.draw(ends, {.mark = Style::Mark::line,
                       .colour = style_of(device_of(row)).colour,
                       .line_width = 2,
                       .opacity = is_pale ? 0.2 : 1});
  }

  void draw_point(Figure& figure, const ResultRow& row, double x, double y) const {
    Style style = style_of(device_of(row));
    style.size = 1.3;
    style.line_width = 2;
    if (lacks_runs(row)) style.inside = colour::white;
    figure.draw({{x, y}}, style, "", {days_and_cost(row)});
  }

 private:
  static std::string device_of(const ResultRow& row) {
    return excerpt(row.text(row.has("device") ? "device" : "name"), 30);
  }
  /// Five shapes and eight colours repeat together only after 40 devices.
  [[nodiscard]] Style style_of(const std::string& device) const {
    const std::size_t index = std::ranges::find(devices_, device) - devices_.begin();
    return {.colour = colour::series.at(index % colour::series.size()),
            .shape = static_cast<Style::Shape>(index % 5)};
  }

  std::vector<std::string> devices_;
  bool has_hollow_;
};

/// The ranges of a column, and the goal's limit on it.
std::vector<double> extent_of(const std::vector<ResultRow>& rows, const std::string& column,
                              const char* limit) {
  std::vector<double> values;
  for (const ResultRow& row : rows) {
    const auto [low, high] = range_of(row, column);
    values.insert(values.end(), {low, high});
  }
  if (rows.front().has(limit)) values.push_back(rows.front().positive(limit));
  return values;
}

std::string range_subtitle(const ResultTable& table) {
  std::string subtitle = subject_of(table);
  add_sentence(subtitle, table.csv().has("days_low")
                             ? "Lines show the range that nine runs in ten fall in."
                             : "Failures are included.");
  return subtitle;
}

}  // namespace

Figure options_scatter(const ResultTable& table, const std::vector<ResultRow>& rows) {
  const ResultRow& best = rows.front();
  const bool has_winner = best.is_true("meets_goal") && best.index == table.fitting().front().index;
  std::string subtitle = range_subtitle(table);
  if (has_winner) add_sentence(subtitle, "The ring marks the recommended option.");
  const DeviceMarks marks(rows);
  Figure figure("Days against cost", subtitle,
                {.left = 110,
                 .top = marks.frame_top(),
                 .bottom = marks.frame_top() + std::clamp(30 * length(rows), 400, 640)});
  figure.footnotes(footnotes_on(table, rows, "it has no price"));
  figure.axis("x", "Time to train (days)", Scale::tight(extent_of(rows, "days", "deadline_days")));
  figure.axis("y", cost_label(best), Scale::tight(extent_of(rows, "cost", "budget")));
  marks.explain(figure);
  if (best.has("deadline_days")) figure.limit("x", best.number("deadline_days"), "deadline");
  if (best.has("budget")) figure.limit("y", best.number("budget"), "budget");
  const bool is_crowded = length(rows) > 8;
  // A slower run costs more in proportion, so one line shows both ranges.
  for (const ResultRow& row : rows) {
    const auto [fewest, most] = range_of(row, "days");
    const auto [least, dearest] = range_of(row, "cost");
    marks.draw_range(figure, row,
                     {{fewest, least}, {row.number("days"), row.number("cost")}, {most, dearest}},
                     is_crowded);
  }
  for (const ResultRow& row : rows) {
    marks.draw_point(figure, row, row.number("days"), row.number("cost"));
    figure.keep_clear(row.number("days"), row.number("cost"));
  }
  if (has_winner) {
    figure.draw({{best.number("days"), best.number("cost")}},
                {.inside = "none", .size = 2.6, .line_width = 1.5});
  }
  // The points with the least room choose first.
  std::vector<ResultRow> labelled(rows.begin(),
                                  rows.begin() + std::min(length(rows), max_labelled_options));
  std::ranges::stable_sort(labelled, std::greater(), [&](const ResultRow& row) {
    return figure.crowding(row.number("days"), row.number("cost"));
  });
  for (const ResultRow& row : labelled) {
    figure.annotate(excerpt(table.label(row), is_crowded ? 20 : max_option_label_length),
                    row.number("days"), row.number("cost"));
  }
  return figure;
}

Figure ranking_chart(const ResultTable& table) {
  std::vector<ResultRow> rows = table.fitting();
  if (table.kind() != ResultTable::Kind::comparison || rows.empty()) {
    throw InputError({table.csv().source()},
                     "a ranking plot needs the results of `compare`, with an option that fits.");
  }
  table.csv().require({"days"});
  rows.erase(rows.begin() + std::min(length(rows), max_ranked_options), rows.end());
  const ResultRow& best = rows.front();
  const auto has_cost = [](const ResultRow& row) { return row.has("cost"); };
  const bool by_cost = best.has("deadline_days") && std::ranges::all_of(rows, has_cost);
  const std::string column = by_cost ? "cost" : "days";
  const char* limit = by_cost ? "budget" : "deadline_days";

  Ticks labels;
  int longest = 0;
  for (const ResultRow& row : rows) {
    labels.emplace_back(-length(labels), excerpt(table.label(row), max_option_label_length));
    longest = std::max(longest, length(labels.back().second));
  }
  const DeviceMarks marks(rows);
  Figure::Frame frame{.left = 44 + static_cast<int>(Figure::char_width * longest),
                      .right = Figure::width - 260,
                      .top = marks.frame_top()};
  frame.bottom = frame.top + std::max(26 * length(rows), 70);
  Figure figure("The options, best first", range_subtitle(table), frame);
  figure.footnotes(footnotes_on(table, rows));
  const Scale scale = Scale::around(extent_of(rows, column, limit));
  figure.axis("x", by_cost ? cost_label(best) : "Time to train (days)", scale);
  figure.axis("y", "", {0.4 - length(rows), 0.6}, labels);
  marks.explain(figure);
  if (best.has(limit)) figure.limit("x", best.number(limit), by_cost ? "budget" : "deadline");
  for (int index = 0; index < length(rows); ++index) {
    const ResultRow& row = rows[index];
    const auto [low, high] = range_of(row, column);
    marks.draw_range(figure, row, {{low, -1.0 * index}, {high, -1.0 * index}}, false);
    marks.draw_point(figure, row, row.number(column), -index);
    std::string text = rounded(row.number("days")) + " days";
    if (!row.is_true("meets_goal")) {
      text += ", " + remark_on(table, row);
    } else if (row.has("probability_best")) {
      text += ", chance " + chance_text(row.number("probability_best"));
    }
    figure.text("\u00a0\u00a0" + text, scale.high, -index, Figure::Align::left,
                row.is_true("meets_goal") ? colour::ink : colour::faint_ink);
  }
  return figure;
}

}  // namespace stepcast
