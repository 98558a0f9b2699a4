#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ostream>

#include "core/quantity.h"
#include "results/display.h"
#include "results/summary.h"
#include "tools/partition/report/results.h"

namespace stepcast {
namespace {

std::string time_or_misfit(const partition::Verdict& verdict) {
  return verdict.fits ? pretty(verdict.step_time) : "doesn't fit";
}

void write_heading(std::ostream& out, const PartitionResults& results) {
  const auto& [problem, found] = results;
  const PipelineSize& size = results.plan().size;
  out << results.subject();
  if (problem.chunks_per_stage > 1)
    out << fmt::format(", {} chunks each", problem.chunks_per_stage);
  out << fmt::format("{}{}{}\n", problem.profile.graph.trains ? "" : ", forward only",
                     problem.recomputes ? ", recompute full" : "",
                     problem.overlaps ? "" : ", blocking sends")
      << fmt::format("{} on {} of {}, {} on each replica\n",
                     counted(length(problem.profile.graph.ops), "operator", "operators"),
                     with_commas(size.ranks()), counted(problem.devices, "device", "devices"),
                     counted(size.micro_batches, "micro-batch", "micro-batches"));
  if (problem.objective != CutObjective::max_load) return;
  out << fmt::format(
      "\n{:<24}{:>11.6g}   ms, {}\n", "Max load",
      in_seconds(std::ranges::max(found.best.loads)) * 1e3,
      found.best.is_exact ? "exact: the least possible" : "not exact: a lighter cut may exist");
}

void write_stages(std::ostream& out, const PartitionResults& results) {
  constexpr int most_devices_shown = 8;
  const auto row = [&](const auto&... cells) {
    out << fmt::format("{:>5}{:>11}{:>11}{:>14}{:>11}{:>10}  {}\n", cells...);
  };
  const MemoryUnit unit = MemoryUnit::suiting(results.found.prediction.overall.memory.total);
  out << '\n';
  row("Stage", "Operators", "Compute", "Exposed comm", "Bubble", "Peak " + unit.name, "Devices");
  const std::vector<int> operators = results.stage_operators();
  int stage = 0;
  for (std::vector<int>& devices : results.stage_devices()) {
    const auto& [times, memory] = results.found.prediction.stages[stage];
    const bool has_more = length(devices) > most_devices_shown;
    if (has_more) devices.resize(most_devices_shown);
    row(stage, operators[stage], pretty(from_seconds(times.compute)),
        pretty(from_seconds(times.exposed_comm)), pretty(from_seconds(times.bubble)),
        unit.number(memory.total),
        fmt::format("{}{}", fmt::join(devices, " "), has_more ? " ..." : ""));
    ++stage;
  }
}

void write_alternatives(std::ostream& out, const PartitionResults& results) {
  constexpr int most_sizes_shown = 5;
  const partition::Partition& found = results.found;
  const auto row = [&](const std::string& name, bool is_kept, const std::string& time,
                       const std::string& load = "") {
    const std::string line =
        fmt::format("{:<24}{:>11}{:>13}{}", name, time, load, is_kept ? "  kept" : "");
    out << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
  };
  row("\nCut                     ", false, "Step time", "Max load");
  for (const auto& [method, load, verdict] : found.best.candidates)
    row(fmt::format("  {}", name_of(method)), method == found.best.method, time_or_misfit(verdict),
        pretty(load));
  out << "Mapping\n";
  using Kind = partition::MappingKind;
  if (found.mapping == Kind::search)
    row("  search", true, pretty(found.prediction.outcome.step_time));
  row("  consecutive", found.mapping == Kind::consecutive, pretty(found.consecutive_time));
  row("  p2p", found.mapping == Kind::p2p, pretty(found.p2p_time));
  if (length(found.sizes) > 1) {
    out << fmt::format("Stages x replicas, of {} tried\n", found.sizes.size());
    for (int place = 0; place < std::min(length(found.sizes), most_sizes_shown); ++place) {
      const auto& [size, verdict] = found.sizes[place];
      row(fmt::format("  {} x {}", size.stages, size.replicas), place == 0,
          time_or_misfit(verdict));
    }
  }
}

void write_verdict(std::ostream& out, const PartitionResults& results) {
  const auto& [problem, found] = results;
  if (!found.prediction.fits) {
    const bool could_recompute = !problem.recomputes && problem.profile.graph.trains &&
                                 !problem.profile.graph.memory_is_static;
    out << fmt::format(
        "\nNo plan that was tried fits, and this one needs the least memory.\nTry {}more stages, "
        "or larger devices.\n",
        could_recompute ? "--recompute full, " : "");
  } else if (problem.objective == CutObjective::step_time) {
    if (!found.best.is_exact) {
      out << "\nNot exact: a faster plan may exist.\n";
    } else if (found.is_mapping_fixed) {
      out << "\nNo cut is faster with these stages, replicas and --mapping. Another mapping may "
             "be.\n";
    } else {
      out << "\nExact: no plan with these stages and replicas is faster.\n";
    }
    if (found.best.is_load_exact && !found.best.is_exact)
      out << "The cuts that were tried include the one with the least max load.\n";
  }
}

}  // namespace

void write_partition_summary(std::ostream& out, const PartitionResults& results) {
  const Prediction& prediction = results.found.prediction;
  write_heading(out, results);
  write_times(out, prediction);
  if (prediction.overall.memory.total > Bytes())
    write_memory(out, results.problem.memory, prediction);
  write_stages(out, results);
  write_alternatives(out, results);
  write_verdict(out, results);
}

}  // namespace stepcast
