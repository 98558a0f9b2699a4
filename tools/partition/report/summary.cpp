#include "results/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/quantity.h"
#include "results/display.h"
#include "tools/partition/report/results.h"

namespace stepcast {
namespace {

std::string time_if_it_fits(const partition::Evaluation& evaluation) {
  return evaluation.fits ? pretty(evaluation.step_time) : "doesn't fit";
}

std::string heading_text(const PartitionResults& results) {
  const auto& [problem, found] = results;
  const PipelineSize& size = results.plan().size;
  std::string text = results.subject();
  if (problem.chunks_per_stage > 1)
    text += fmt::format(", {} chunks each", problem.chunks_per_stage);
  text += fmt::format("{}{}{}\n{} on {} of {}, {} on each replica\n",
                      problem.profile.graph.trains ? "" : ", forward only",
                      problem.recompute == Recompute::none
                          ? ""
                          : fmt::format(", recompute {}", name_of(problem.recompute)),
                      problem.overlaps ? "" : ", blocking sends",
                      counted(length(problem.profile.graph.ops), "operator", "operators"),
                      with_commas(size.ranks()), counted(problem.devices, "device", "devices"),
                      counted(size.micro_batches, "micro-batch", "micro-batches"));
  if (problem.objective != CutObjective::max_load) return text;
  return text + fmt::format("\n{:<24}{:>11.6g}   ms, {}\n", "Max load",
                            in_seconds(std::ranges::max(found.best.loads)) * 1e3,
                            found.best.is_exact ? "exact: the least possible"
                                                : "not exact: a lighter cut may exist");
}

std::string stages_text(const PartitionResults& results) {
  constexpr int max_devices_shown = 8;
  const auto line = [](const auto&... cells) {
    return fmt::format("{:>5}{:>11}{}{:>10}  {}\n", cells...);
  };
  const MemoryUnit unit = MemoryUnit::for_peak(results.found.prediction.overall.memory.total);
  std::string text =
      '\n' + line("Stage", "Operators", time_headings, "Peak " + unit.name, "Devices");
  const std::vector<int> operators = results.stage_operators();
  int stage = 0;
  for (std::vector<int>& devices : results.stage_devices()) {
    const auto& [times, memory] = results.found.prediction.stages[stage];
    const bool has_more = length(devices) > max_devices_shown;
    if (has_more) devices.resize(max_devices_shown);
    text += line(stage, operators[stage], time_columns(times), unit.number(memory.total),
                 fmt::format("{}{}", fmt::join(devices, " "), has_more ? " ..." : ""));
    ++stage;
  }
  return text;
}

std::string alternatives_text(const partition::Partition& found) {
  constexpr int max_sizes_shown = 5;
  std::string text = fmt::format("\n{:<24}{:>11}{:>13}\n", "Cut", "Step time", "Max load");
  const auto add = [&](std::string_view name, bool is_kept, const std::string& time,
                       const std::string& load = "") {
    text += fmt::format("  {:<22}{:>11}{:>13}{}", name, time, load, is_kept ? "  kept" : "");
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  };
  for (const auto& [method, load, evaluation] : found.best.candidates)
    add(name_of(method), method == found.best.method, time_if_it_fits(evaluation), pretty(load));
  text += "Mapping\n";
  using Kind = partition::MappingKind;
  if (found.mapping == Kind::search)
    add("search", true, pretty(found.prediction.outcome.step_time));
  add("consecutive", found.mapping == Kind::consecutive, pretty(found.consecutive_time));
  add("p2p", found.mapping == Kind::p2p, pretty(found.p2p_time));
  if (length(found.sizes) <= 1) return text;
  text += fmt::format("Stages x replicas, of {} tried\n", found.sizes.size());
  for (int index = 0; index < std::min(length(found.sizes), max_sizes_shown); ++index) {
    const auto& [size, evaluation] = found.sizes[index];
    add(fmt::format("{} x {}", size.stages, size.replicas), index == 0,
        time_if_it_fits(evaluation));
  }
  return text;
}

std::string conclusion_text(const PartitionResults& results) {
  const auto& [problem, found] = results;
  if (!found.prediction.fits) {
    const bool could_recompute = problem.recompute != Recompute::full &&
                                 problem.profile.graph.trains &&
                                 !problem.profile.graph.memory_is_static;
    return fmt::format(
        "\nNo plan that was tried fits, and this one needs the least memory.\nTry {}more stages, "
        "or larger devices.\n",
        could_recompute ? "--recompute full, " : "");
  }
  if (problem.objective != CutObjective::step_time) return "";
  if (!found.best.is_exact) {
    return fmt::format("\nNot exact: a faster plan may exist.\n{}",
                       found.best.is_load_exact
                           ? "The cuts that were tried include the one with the least max load.\n"
                           : "");
  }
  return found.is_mapping_fixed ? "\nNo cut is faster with these stages, replicas and --mapping. "
                                  "Another mapping may be.\n"
                                : "\nExact: no plan with these stages and replicas is faster.\n";
}

}  // namespace

std::string partition_text(const PartitionResults& results) {
  const Prediction& prediction = results.found.prediction;
  const bool has_memory = prediction.overall.memory.total > Bytes();
  return heading_text(results) + times_text(prediction) +
         (has_memory ? memory_text(results.problem.memory, prediction) : "") +
         stages_text(results) + alternatives_text(results.found) + conclusion_text(results);
}

}  // namespace stepcast
