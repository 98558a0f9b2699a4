#include "tools/shard/report/listing.h"

#include <fmt/format.h>

#include <ostream>

#include "core/quantity.h"
#include "results/display.h"

namespace stepcast::sharding {
namespace {

std::string pass_name(bool is_backward) { return is_backward ? "backward" : "forward"; }

Record strategy_record(const ListedStrategy& strategy) {
  const auto& [name, graph, forward, backward, collectives] = strategy;
  return {{"name", name},
          {"forward_flops", forward.flops.count},
          {"backward_flops", backward.flops.count},
          {"forward_traffic_bytes", forward.traffic.count()},
          {"backward_traffic_bytes", backward.traffic.count()},
          {"forward_memory_bytes", forward.memory.count()},
          {"backward_memory_bytes", backward.memory.count()},
          {"memory_bytes", (forward.memory + backward.memory).count()},
          {"forward_time_s", in_seconds(forward.time)},
          {"backward_time_s", in_seconds(backward.time)},
          {"time_s", in_seconds(forward.time + backward.time)}};
}

std::string describe(const ListedStep& step) {
  return fmt::format("{} of {} on {} ({})", step.kind, step.tensor, step.axes, pretty(step.bytes));
}

Duration time_of(const std::vector<ListedStep>& steps, bool is_backward) {
  Duration time;
  for (const ListedStep& step : steps) time += step.is_backward == is_backward ? step.time : 0_us;
  return time;
}

}  // namespace

Table strategies_table(const std::vector<ListedStrategy>& strategies) {
  Table table{"strategies"};
  for (const ListedStrategy& strategy : strategies) {
    table.rows.push_back(strategy_record(strategy));
    table.inner.push_back({"collectives", step_rows(strategy.collectives)});
  }
  return table;
}

std::vector<Record> strategy_rows(const std::vector<ListedStrategy>& strategies) {
  std::vector<Record> rows;
  for (const ListedStrategy& strategy : strategies) {
    std::string all;
    for (const ListedStep& step : strategy.collectives)
      all += fmt::format("{}{} {}", all.empty() ? "" : "; ", pass_name(step.is_backward),
                         describe(step));
    rows.emplace_back(strategy_record(strategy)).push_back({"collectives", all});
  }
  return rows;
}

void write_strategies(std::ostream& out, const std::vector<ListedStrategy>& strategies,
                      const std::string& cluster) {
  std::size_t width = std::string_view("Strategy").size();
  for (const ListedStrategy& strategy : strategies) width = std::max(width, strategy.name.size());
  const auto row = [&](const auto&... cells) {
    out << fmt::format("{1:<{0}}{2:>12}{3:>15}{4:>16}{5:>12}\n", width, cells...);
  };
  out << fmt::format("{} on {}, the fastest first. Figures are of one device.\n\n",
                     counted(length(strategies), "strategy", "strategies"), cluster);
  row("Strategy", "Time", "Forward GFLOP", "Backward GFLOP", "Memory");
  for (const auto& [name, graph, forward, backward, collectives] : strategies) {
    row(name, pretty(forward.time + backward.time), rounded(forward.flops.count / 1e9),
        rounded(backward.flops.count / 1e9), pretty(forward.memory + backward.memory));
    for (const ListedStep& step : collectives)
      out << fmt::format("    {:<10}{}\n", pass_name(step.is_backward), describe(step));
  }
}

std::vector<Record> step_rows(const std::vector<ListedStep>& steps) {
  std::vector<Record> rows;
  rows.reserve(steps.size());
  for (const ListedStep& step : steps) {
    rows.push_back({{"pass", pass_name(step.is_backward)},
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

Record resharding_record(const std::vector<ListedStep>& steps) {
  return {{"forward_time_s", in_seconds(time_of(steps, false))},
          {"backward_time_s", in_seconds(time_of(steps, true))}};
}

void write_resharding(std::ostream& out, const std::vector<ListedStep>& steps,
                      const std::string& cluster) {
  for (const bool is_backward : {false, true}) {
    out << fmt::format("The {} takes {} on {}\n", is_backward ? "gradient's way back" : "way there",
                       pretty(time_of(steps, is_backward)), cluster);
    for (const ListedStep& step : steps) {
      if (step.is_backward != is_backward) continue;
      out << fmt::format("  {:<15}on {:<4}{:>11}{:>11}  -> {}\n", step.kind, step.axes,
                         pretty(step.bytes), pretty(step.time), step.result);
    }
  }
}

}  // namespace stepcast::sharding
