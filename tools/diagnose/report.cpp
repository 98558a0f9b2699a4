#include "tools/diagnose/report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "core/plain_text.h"
#include "core/quantity.h"
#include "results/html/html.h"
#include "results/plots/image.h"
#include "workload/program/kernels.h"

namespace stepcast {
namespace {

using Cells = std::vector<std::string>;
/// The first row has the headings.
using TextGrid = std::vector<Cells>;

constexpr int max_shown_rows = 8;
constexpr std::array all_kinds{KernelKind::matmul, KernelKind::attention, KernelKind::other,
                               KernelKind::communication};

double of_kind(const kineto::StepTimes& times, KernelKind kind) {
  return times.by_kind.at(static_cast<std::size_t>(kind));
}
std::string shown_time(double seconds) { return pretty(from_seconds(seconds)); }
double flop_rate(const MatmulRate& rate, double seconds) {
  return seconds > 0 ? flops_of(rate.shape).count / seconds : 0;
}
double bus_rate(const CollectiveRate& rate, double seconds) {
  return seconds > 0 ? static_cast<double>(rate.call.bytes.count()) *
                           bus_factor(rate.call.kind, rate.call.ranks) / seconds
                     : 0;
}

Record split_fields(const kineto::StepTimes& times, const std::string& prefix = "") {
  return {{prefix + "step_time_s", times.step},
          {prefix + "compute_s", times.compute},
          {prefix + "exposed_comm_s", times.exposed_comm},
          {prefix + "idle_s", times.idle}};
}

std::vector<Table> diagnosis_tables(const Diagnosis& found) {
  Table kinds{"kinds"};
  for (const KernelKind kind : all_kinds) {
    Record& row = kinds.rows.emplace_back(
        Record{enum_field("kind", kind), {"measured_s", of_kind(found.measured, kind)}});
    if (found.has_prediction) row.push_back({"predicted_s", of_kind(found.expected, kind)});
  }
  Table causes{"causes"};
  for (const Cause& cause : found.causes)
    causes.rows.push_back({enum_field("cause", cause.kind),
                           {"time_s", cause.seconds},
                           {"evidence", cause.evidence},
                           {"advice", cause.advice}});
  Table matmuls{"matmuls"};
  for (const MatmulRate& rate : found.matmuls) {
    const MatmulShape& shape = rate.shape;
    Record& row =
        matmuls.rows.emplace_back(Record{{"batch", shape.batch},
                                         {"m", shape.m},
                                         {"n", shape.n},
                                         {"k", shape.k},
                                         enum_field("dtype", shape.type),
                                         {"calls", rate.calls},
                                         {"time_s", rate.seconds},
                                         {"flops_per_s", flop_rate(rate, rate.call_seconds)}});
    if (rate.expected_seconds)
      row.push_back({"expected_flops_per_s", flop_rate(rate, *rate.expected_seconds)});
  }
  Table collectives{"collectives"};
  for (const CollectiveRate& rate : found.collectives) {
    Record& row = collectives.rows.emplace_back(
        Record{enum_field("kind", rate.call.kind),
               {"bytes", rate.call.bytes.count()},
               {"ranks", rate.call.ranks},
               {"calls", rate.calls},
               {"time_s", rate.seconds},
               {"bus_bytes_per_s", bus_rate(rate, rate.call_seconds)}});
    if (rate.expected_seconds)
      row.push_back({"expected_bus_bytes_per_s", bus_rate(rate, *rate.expected_seconds)});
  }
  Table ranks{"ranks"};
  for (const DiagnosedRank& rank : found.ranks) {
    ranks.rows.push_back(join_records({{{"rank", rank.rank}, {"stands_for", rank.stands_for}},
                                       split_fields(rank.measured),
                                       {{"wait_s", rank.measured.exposed_wait}}}));
  }
  return {kinds, causes, matmuls, collectives, ranks};
}

std::string subject_of(const Diagnosis& found) {
  return fmt::format("{} of {}{}, as a mean over {}.", with_commas(found.recorded_ranks()),
                     counted(found.world_size, "rank", "ranks"),
                     found.device.empty() ? "" : " on " + excerpt(found.device),
                     counted(found.steps, "step", "steps"));
}

TextGrid split_grid(const Diagnosis& found) {
  TextGrid grid{{"", "Measured", "Share"}};
  if (found.has_prediction) grid.front().emplace_back("Predicted");
  const auto add = [&](const std::string& label, auto part) {
    Cells& row = grid.emplace_back(
        Cells{label, shown_time(part(found.measured)),
              fmt::format("{:.1f}%", 100 * part(found.measured) / found.measured.step)});
    if (found.has_prediction) row.push_back(shown_time(part(found.expected)));
  };
  add("Step", std::mem_fn(&kineto::StepTimes::step));
  add("  compute", std::mem_fn(&kineto::StepTimes::compute));
  add("  exposed communication", std::mem_fn(&kineto::StepTimes::exposed_comm));
  add("  idle", std::mem_fn(&kineto::StepTimes::idle));
  for (const KernelKind kind : all_kinds)
    add(fmt::format("Kernels: {}", name_of(kind)),
        [kind](const auto& times) { return of_kind(times, kind); });
  return grid;
}

std::vector<TextGrid> detail_grids(const Diagnosis& found) {
  TextGrid matmuls{{"Matmul, m x n x k", "Calls", "Time", "TFLOP/s", "Expected"}};
  for (const MatmulRate& rate : found.matmuls) {
    const MatmulShape& shape = rate.shape;
    matmuls.push_back(
        {fmt::format("{}{} x {} x {} {}{}",
                     shape.batch > 1 ? fmt::format("{} of ", shape.batch) : "", shape.m, shape.n,
                     shape.k, name_of(shape.type),
                     rate.is_beside_collectives ? ", beside collectives" : ""),
         fmt::format("{:.4g}", rate.calls), shown_time(rate.seconds),
         rounded(flop_rate(rate, rate.call_seconds) / 1e12),
         rate.expected_seconds ? rounded(flop_rate(rate, *rate.expected_seconds) / 1e12) : ""});
  }
  TextGrid collectives{{"Collective", "Calls", "Time", "Best bus GB/s", "Expected"}};
  for (const CollectiveRate& rate : found.collectives) {
    collectives.push_back(
        {fmt::format("{} of {} on {}", name_of(rate.call.kind), pretty(rate.call.bytes),
                     rate.call.ranks),
         fmt::format("{:.4g}", rate.calls), shown_time(rate.seconds),
         rounded(bus_rate(rate, rate.call_seconds) / 1e9),
         rate.expected_seconds ? rounded(bus_rate(rate, *rate.expected_seconds) / 1e9) : ""});
  }
  TextGrid ranks{{"Rank", "Step", "Compute", "Waits for others", "Idle"}};
  std::vector<DiagnosedRank> by_wait = found.ranks;
  std::ranges::stable_sort(by_wait, {},
                           [](const DiagnosedRank& rank) { return rank.measured.exposed_wait; });
  for (const auto& [rank, stands_for, times, expected] : by_wait) {
    ranks.push_back({std::to_string(rank) +
                         (stands_for > 1 ? fmt::format(" and {} like it", stands_for - 1) : ""),
                     shown_time(times.step), shown_time(times.compute),
                     shown_time(times.exposed_wait), shown_time(times.idle)});
  }
  if (found.ranks.size() == 1) ranks.resize(1);
  std::vector<TextGrid> grids{matmuls, collectives, ranks};
  std::erase_if(grids, [](const TextGrid& grid) { return grid.size() == 1; });
  for (TextGrid& grid : grids) {
    const int left_out = length(grid) - 1 - max_shown_rows;
    if (left_out <= 1) continue;
    grid.resize(1 + max_shown_rows);
    grid.push_back({fmt::format("and {} more", left_out)});
  }
  return grids;
}

std::vector<std::string> verdict_of(const Diagnosis& found) {
  std::vector<std::string> sentences;
  if (found.has_prediction) {
    const double gap = found.measured.step / found.expected.step - 1;
    sentences.push_back(fmt::format("A step takes {}, which is {:.0f}% {} than the predicted {}.",
                                    shown_time(found.measured.step), 100 * std::abs(gap),
                                    gap < 0 ? "less" : "more", shown_time(found.expected.step)));
    if (gap <= found.time_error && !found.causes.empty())
      sentences.emplace_back(
          "That is within the prediction's own error, so a cause may lie with the model.");
  } else {
    sentences.push_back(fmt::format("A step takes {}.", shown_time(found.measured.step)));
    if (!found.cluster.empty())
      sentences.push_back(fmt::format("Rates are expected as on {}.", found.cluster));
  }
  if (found.slowest_rank)
    sentences.push_back(fmt::format("The others wait for rank {}.", *found.slowest_rank));
  if (!found.has_prediction && found.collectives.empty() &&
      found.measured.exposed_comm > found.measured.step / 30) {
    sentences.emplace_back(
        "Its collectives have no sizes, so the cause of their exposed time can't be told.");
  } else if (found.causes.empty()) {
    sentences.emplace_back(found.has_prediction ? "No cause of lost time stands out."
                                                : "Without --config, no cause of lost time shows.");
  }
  return sentences;
}

std::string cause_heading(const Cause& cause) {
  constexpr std::array titles{"A slow network", "A straggler",  "A host that can't keep up",
                              "Lost overlap",   "Slow kernels", "Waiting for data"};
  return fmt::format("{}: {} a step", titles.at(static_cast<std::size_t>(cause.kind)),
                     shown_time(cause.seconds));
}

std::string grid_text(const TextGrid& grid) {
  std::vector<std::size_t> widths(grid.front().size());
  for (const Cells& row : grid) {
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string text;
  for (const Cells& row : grid) {
    text += fmt::format("\n{:<{}}", row.front(), widths.front());
    for (std::size_t column = 1; column < row.size(); ++column)
      text += fmt::format("{:>{}}", row[column], widths[column] + 3);
    text.erase(text.find_last_not_of(' ') + 1);
  }
  return text + '\n';
}

std::string diagnosis_text(const Diagnosis& found) {
  std::string text = subject_of(found) + '\n' + grid_text(split_grid(found));
  for (const TextGrid& grid : detail_grids(found)) text += grid_text(grid);
  text += fmt::format("\n{}\n", fmt::join(verdict_of(found), " "));
  for (const Cause& cause : found.causes)
    text += fmt::format("\n{}\n  {}\n  {}\n", cause_heading(cause), cause.evidence, cause.advice);
  return text;
}

Figure diagnosis_figure(const Diagnosis& found) {
  std::vector<std::pair<std::string, kineto::StepTimes>> bars{{"measured", found.measured}};
  if (found.has_prediction) bars.emplace_back("predicted", found.expected);
  for (int index = 0; found.ranks.size() > 1 && index < std::min(length(found.ranks), 32); ++index)
    bars.emplace_back(fmt::format("rank {}", found.ranks[index].rank), found.ranks[index].measured);
  Figure figure(
      "Where the step's time went", subject_of(found),
      {.left = 110, .right = Figure::width - 110, .bottom = 100 + std::max(30 * length(bars), 60)});
  Ticks labels;
  double longest = 0;
  for (const auto& [label, times] : bars) {
    labels.emplace_back(-length(labels), label);
    longest = std::max(longest, times.step);
  }
  const double unit = longest < 1 ? 1e3 : 1;
  figure.axis("x", longest < 1 ? "Time (ms)" : "Time (s)", {0, unit * longest * 1.001});
  figure.axis("y", "", {0.4 - length(bars), 0.6}, labels);
  std::vector<double> ends(bars.size());
  const auto stack = [&](std::string_view legend, std::string_view shade, auto part) {
    Figure::Rows boxes;
    for (int bar = 0; bar < length(bars); ++bar) {
      const double start = std::exchange(ends[bar], ends[bar] + unit * part(bars[bar].second));
      boxes.push_back({start, ends[bar], -bar - 0.36, -bar + 0.36});
    }
    figure.draw(boxes, {Style::Mark::box, shade}, legend);
  };
  constexpr std::array shades{colour::blue, colour::sky, colour::green};
  for (std::size_t kind = 0; kind < shades.size(); ++kind) {
    // Kernels on several streams add up to more than the time that they take.
    stack(name_of(all_kinds.at(kind)), shades.at(kind), [kind](const kineto::StepTimes& times) {
      const double sum = times.by_kind[0] + times.by_kind[1] + times.by_kind[2];
      return sum > 0 ? times.compute * times.by_kind.at(kind) / sum : 0;
    });
  }
  stack("exposed communication", colour::orange, std::mem_fn(&kineto::StepTimes::exposed_comm));
  stack("idle", colour::grey, std::mem_fn(&kineto::StepTimes::idle));
  for (int bar = 0; bar < length(bars); ++bar)
    figure.text(shown_time(bars[bar].second.step), ends[bar] + unit * longest / 80, -bar,
                Figure::Align::left);
  return figure;
}

std::string grid_html(const TextGrid& grid) {
  std::string html = "<table>\n";
  for (const Cells& row : grid) {
    html += "<tr>";
    for (const std::string& cell : row) {
      html += fmt::format(R"(<{0} class="{1}">{2}</{0}>)", &row == grid.data() ? "th" : "td",
                          &cell == row.data() ? "key" : "number", markup_text(cell));
    }
    html += "</tr>\n";
  }
  return html + "</table>\n<p></p>\n";
}

std::string diagnosis_page(const Diagnosis& found, const std::vector<std::string>& warnings) {
  constexpr const char* title = "Where the step's time went";
  std::string body = fmt::format(
      "<h1>{}</h1>\n<p class=\"note\">{}</p>\n<section id=\"recommendation\">\n<h2>Finding</h2>\n",
      title, markup_text(subject_of(found)));
  for (const std::string& sentence : verdict_of(found))
    body += fmt::format("<p>{}</p>\n", markup_text(sentence));
  body += "</section>\n";
  for (const Cause& cause : found.causes) {
    body += fmt::format("<h2>{}</h2>\n<p>{}</p>\n<p>{}</p>\n", markup_text(cause_heading(cause)),
                        markup_text(cause.evidence), markup_text(cause.advice));
  }
  body += "<h2>The step</h2>\n" + html_image(svg_of(diagnosis_figure(found)), title) +
          grid_html(split_grid(found));
  for (const TextGrid& grid : detail_grids(found)) body += grid_html(grid);
  for (const std::string& warning : warnings)
    body += fmt::format("<p class=\"note\">{}</p>\n", markup_text(warning));
  return html_page(title, body);
}

}  // namespace

Report diagnosis_report(const Diagnosis& found, const std::vector<std::string>& warnings) {
  Report report{.fields = split_fields(found.measured),
                .tables = diagnosis_tables(found),
                .text = {diagnosis_text(found)},
                .warnings = warnings};
  if (found.has_prediction)
    report.fields = join_records({report.fields, split_fields(found.expected, "predicted_")});
  report.fields = join_records({report.fields,
                                {{"steps", found.steps},
                                 {"devices", found.world_size},
                                 {"device", found.device},
                                 {"cluster", found.cluster},
                                 {"kernels", found.measured.kernels},
                                 {"warnings", warnings}}});
  if (found.slowest_rank) report.fields.push_back({"slowest_rank", *found.slowest_rank});
  report.plots = {{[found] { return diagnosis_figure(found); }}};
  report.page = [found, warnings] { return diagnosis_page(found, warnings); };
  return report;
}

}  // namespace stepcast
