// Charts that compare layouts: the breakdown of step time, and step time against memory.

#include <fmt/format.h>

#include <algorithm>

#include "core/plain_text.h"
#include "core/quantity.h"
#include "results/display.h"
#include "results/plots/charts.h"

namespace stepcast {
namespace {

constexpr int max_bars = 24;
constexpr int max_bar_label_length = 72;
constexpr int max_named_layouts = 8;

double time_of(const ResultRow& row) { return row.positive("step_time_s"); }
double memory_of(const ResultRow& row) { return row.positive("peak_memory_gib"); }

Figure::Rows points_of(const std::vector<ResultRow>& rows) {
  Figure::Rows points;
  for (const ResultRow& row : rows) points.push_back({memory_of(row), time_of(row)});
  return points;
}

void draw_bars(Figure& figure, const std::vector<ResultRow>& rows) {
  struct Part {
    const char* column;
    const char* legend;
    std::string_view colour;
  };
  std::vector<double> ends(rows.size());
  for (const Part& part : {Part{"compute_s", "compute", colour::blue},
                           {"exposed_comm_s", "exposed communication", colour::orange},
                           {"bubble_s", "pipeline bubble", colour::green}}) {
    std::array<Figure::Rows, 2> by_fit;
    std::array<std::vector<std::string>, 2> tips;
    for (int bar = 0; bar < length(rows); ++bar) {
      const double start = ends[bar];
      ends[bar] += rows[bar].number(part.column);
      by_fit.at(rows[bar].fits() ? 1 : 0).push_back({start, ends[bar], -bar - 0.36, -bar + 0.36});
      tips.at(rows[bar].fits() ? 1 : 0)
          .push_back(fmt::format("{}: {}, {:.1f}% of the step", part.legend,
                                 pretty(from_seconds(ends[bar] - start)),
                                 100 * (ends[bar] - start) / time_of(rows[bar])));
    }
    figure.draw(by_fit[1], {Style::Mark::box, part.colour}, part.legend, tips[1]);
    figure.draw(by_fit[0], {.mark = Style::Mark::box, .colour = part.colour, .opacity = 0.3},
                by_fit[1].empty() ? part.legend : "", tips[0]);
  }
}

/// Labels both ends of the Pareto front, and evenly spaced points between them.
void name_front(Figure& figure, const ResultTable& table, const std::vector<ResultRow>& front) {
  const int named = std::min(length(front), max_named_layouts);
  for (int number = 0; number < named; ++number) {
    const ResultRow& row = front[number * (length(front) - 1) / std::max(named - 1, 1)];
    const char letter = static_cast<char>('A' + number);
    figure.annotate(std::string(1, letter), memory_of(row), time_of(row));
    figure.footnotes({fmt::format("{}: {} s in {} GiB, with {}", letter, rounded(time_of(row)),
                                  rounded(memory_of(row)), table.label(row))});
  }
}

}  // namespace

Figure breakdown_chart(const ResultTable& table) {
  table.csv().require({"step_time_s", "compute_s", "exposed_comm_s", "bubble_s"});
  std::vector<ResultRow> rows = simulated_rows(table);
  std::stable_sort(rows.begin() + length(table.fitting()), rows.end(),
                   [](const ResultRow& a, const ResultRow& b) { return time_of(a) < time_of(b); });
  std::string subtitle = subject_of(table);
  if (length(rows) > max_bars) {
    add_sentence(subtitle, fmt::format("The best {} of {}.", max_bars, with_commas(length(rows))));
    rows.erase(rows.begin() + max_bars, rows.end());
  }
  if (!rows.back().fits()) add_sentence(subtitle, "Pale ones do not fit in memory.");

  Ticks labels;
  int longest_label = 0;
  double longest_time = 0;
  for (const ResultRow& row : rows) {
    labels.emplace_back(-length(labels), excerpt(table.label(row), max_bar_label_length));
    longest_label = std::max(longest_label, length(labels.back().second));
    longest_time = std::max(longest_time, time_of(row));
  }
  Figure::Frame frame{.left = 36 + static_cast<int>(Figure::char_width * longest_label),
                      .right = Figure::width - 150};
  frame.bottom = frame.top + std::max(25 * length(rows), 60);
  Figure figure("Where a step's time goes", subtitle, frame);
  figure.footnotes(footnotes_on(table, rows));
  figure.axis("x", "Step time (s)", {0, longest_time * 1.001});
  figure.axis("y", "", {0.4 - length(rows), 0.6}, labels);
  draw_bars(figure, rows);
  for (int bar = 0; bar < length(rows); ++bar) {
    const ResultRow& row = rows[bar];
    const std::string memory =
        row.has("peak_memory_gib") ? fmt::format(", {:.0f} GiB", memory_of(row)) : "";
    figure.text(fmt::format("{} s{}", rounded(time_of(row)), memory),
                time_of(row) + longest_time / 80, -bar, Figure::Align::left,
                row.fits() ? colour::ink : colour::faint_ink);
  }
  return figure;
}

std::vector<ResultRow> pareto_front(std::vector<ResultRow> rows) {
  std::vector<std::tuple<double, double, int>> sorted;
  sorted.reserve(rows.size());
  for (const ResultRow& row : rows)
    sorted.emplace_back(time_of(row), memory_of(row), length(sorted));
  std::ranges::sort(sorted);
  std::vector<ResultRow> front;
  for (const auto& [time, memory, index] : sorted) {
    if (front.empty() || memory < memory_of(front.back())) front.push_back(rows[index]);
  }
  return front;
}

Figure pareto_chart(const ResultTable& table) {
  table.csv().require({"step_time_s", "peak_memory_gib"});
  const std::vector<ResultRow> rows = simulated_rows(table);
  const std::vector<ResultRow>& fitting = table.fitting();
  const std::vector<ResultRow> front = pareto_front(fitting.empty() ? rows : fitting);
  std::string subtitle = subject_of(table);
  add_sentence(subtitle, fmt::format("{} of {} fit.", with_commas(length(fitting)),
                                     with_commas(length(rows))));
  if (steps_differ_in_size(table)) add_sentence(subtitle, "Steps differ in their tokens.");
  Figure figure("Time against memory", subtitle, {});

  std::vector<double> memories;
  std::vector<double> times;
  for (const ResultRow& row : rows) {
    memories.push_back(memory_of(row));
    times.push_back(time_of(row));
  }
  const bool has_limit = rows[0].has("device_memory_gib") && !table.varies("device_memory_gib");
  if (has_limit) memories.push_back(rows[0].positive("device_memory_gib"));
  figure.axis("x", "Peak memory of a device (GiB)", Scale::around(memories));
  figure.axis("y", "Step time (s)", Scale::around(times));

  const double size = length(rows) > 200 ? 0.5 : 0.9;
  figure.draw(points_of({rows.begin() + length(fitting), rows.end()}),
              {.colour = colour::grey, .inside = "none", .size = size}, "does not fit");
  figure.draw(points_of(fitting), {.colour = colour::sky, .size = size}, "fits");
  figure.draw(points_of(front),
              {.mark = Style::Mark::steps, .colour = colour::vermilion, .line_width = 1.5});
  figure.draw(points_of(front),
              {.colour = colour::vermilion, .shape = Style::Shape::diamond, .size = 1.3},
              "Pareto front");
  if (has_limit) figure.limit("x", memories.back(), "the device's memory");
  for (const ResultRow& row : front) figure.keep_clear(memory_of(row), time_of(row));
  name_front(figure, table, front);
  figure.footnotes(footnotes_on(table, rows));
  return figure;
}

}  // namespace stepcast
