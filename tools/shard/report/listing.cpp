#include <fmt/format.h>

#include <algorithm>

#include "core/quantity.h"
#include "results/display.h"
#include "tools/shard/report/reports.h"

namespace stepcast::sharding {
namespace {

const char* pass_name(const ListedStep& step) { return step.is_backward ? "backward" : "forward"; }

std::vector<Record> step_rows(const std::vector<ListedStep>& steps) {
  std::vector<Record> rows;
  rows.reserve(steps.size());
  for (const ListedStep& step : steps) {
    rows.push_back({{"pass", pass_name(step)},
                    {"kind", step.kind},
                    {"bytes", step.bytes.count()},
                    {"tensor", step.tensor},
                    {"axes", step.axes},
                    {"ranks", step.ranks},
                    {"result", step.result},
                    {"time_s", in_seconds(step.time)}});
  }
  return rows;
}

}  // namespace

Report strategies_report(const std::vector<ListedStrategy>& strategies,
                         const MeshHardware& hardware) {
  std::size_t width = std::string_view("Strategy").size();
  for (const ListedStrategy& strategy : strategies) width = std::max(width, strategy.name.size());
  const auto line = [&](const auto&... cells) {
    return fmt::format("{1:<{0}}{2:>12}{3:>15}{4:>16}{5:>12}\n", width, cells...);
  };
  std::string text =
      fmt::format("{} on {}, the fastest first. Figures are of one device.\n\n",
                  counted(length(strategies), "strategy", "strategies"), hardware.cluster) +
      line("Strategy", "Time", "Forward GFLOP", "Backward GFLOP", "Memory");
  Table nested{"strategies"};
  // A CSV can't nest tables, so there a strategy's collectives share one cell.
  Table flat{.name = "strategy_rows", .output = Table::Output::csv};
  for (const auto& [name, graph, forward, backward, collectives] : strategies) {
    nested.rows.push_back({{"name", name},
                           {"forward_flops", forward.flops.count},
                           {"backward_flops", backward.flops.count},
                           {"forward_traffic_bytes", forward.traffic.count()},
                           {"backward_traffic_bytes", backward.traffic.count()},
                           {"forward_memory_bytes", forward.memory.count()},
                           {"backward_memory_bytes", backward.memory.count()},
                           {"memory_bytes", (forward.memory + backward.memory).count()},
                           {"forward_time_s", in_seconds(forward.time)},
                           {"backward_time_s", in_seconds(backward.time)},
                           {"time_s", in_seconds(forward.time + backward.time)}});
    nested.nested.push_back({"collectives", step_rows(collectives)});
    text += line(name, pretty(forward.time + backward.time), rounded(forward.flops.count / 1e9),
                 rounded(backward.flops.count / 1e9), pretty(forward.memory + backward.memory));
    std::string cell;
    for (const ListedStep& step : collectives) {
      const std::string what =
          fmt::format("{} of {} on {} ({})", step.kind, step.tensor, step.axes, pretty(step.bytes));
      cell += fmt::format("{}{} {}", cell.empty() ? "" : "; ", pass_name(step), what);
      text += fmt::format("    {:<10}{}\n", pass_name(step), what);
    }
    flat.rows.emplace_back(nested.rows.back()).push_back({"collectives", cell});
  }
  return {.fields = {{"cluster", hardware.cluster}},
          .tables = {nested, flat},
          .text = {text},
          .warnings = hardware.warnings};
}

Report resharding_report(const std::vector<ListedStep>& steps, const MeshHardware& hardware) {
  Report report{.tables = {{"steps", step_rows(steps), Table::Output::json_and_csv}},
                .warnings = hardware.warnings};
  for (const bool is_backward : {false, true}) {
    Duration time;
    std::string lines;
    for (const ListedStep& step : steps) {
      if (step.is_backward != is_backward) continue;
      time += step.time;
      lines += fmt::format("  {:<15}on {:<4}{:>11}{:>11}  -> {}\n", step.kind, step.axes,
                           pretty(step.bytes), pretty(step.time), step.result);
    }
    report.fields.push_back({is_backward ? "backward_time_s" : "forward_time_s", in_seconds(time)});
    report.text.emplace_back(fmt::format("The {} takes {} on {}\n{}",
                                         is_backward ? "gradient's way back" : "way there",
                                         pretty(time), hardware.cluster, lines));
  }
  return report;
}

}  // namespace stepcast::sharding
