#include "results/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "core/quantity.h"
#include "results/caveats.h"
#include "results/display.h"
#include "scenario/analysis/training_run.h"
#include "scenario/config/presets.h"

namespace stepcast {
namespace {

std::string degrees(const Layout& layout, bool has_sp_style = true) {
  std::string text = fmt::format("dp {} x tp {} x pp {}", layout.dp, layout.tp, layout.pp);
  if (layout.sp > 1) text += fmt::format(" x sp {}", layout.sp);
  if (layout.sp > 1 && has_sp_style) text += fmt::format(" ({})", name_of(layout.sp_style));
  return text;
}

void write_share(std::ostream& out, std::string_view label, const std::string& amount,
                 double share) {
  constexpr int full_bar = 30;
  const std::string bar(std::lround(share * full_bar), '#');
  out << fmt::format("  {:<24}{:>9}{:>7.1f}%{}{}\n", label, amount, 100 * share,
                     bar.empty() ? "" : "  ", bar);
}

void write_heading(std::ostream& out, const Scenario& scenario, const Prediction& prediction) {
  const Job& job = scenario.job;
  const Settings& settings = scenario.settings;
  const auto parameters = static_cast<double>(prediction.totals.parameters);
  out << fmt::format("{} ({} parameters) on {} x {} ({}), software {}\n",
                     settings.text("model.name"),
                     parameters >= 1e9 ? fmt::format("{:.1f}B", parameters / 1e9)
                                       : fmt::format("{:.1f}M", parameters / 1e6),
                     with_commas(settings.count("cluster.devices")), device_label(settings),
                     settings.text("cluster.name"), settings.text("software.name"))
      << describe_layout(job) << '\n'
      << fmt::format("batch {} x {} tokens in {}: {} of {} on each dp rank\n",
                     with_commas(job.training.global_batch), with_commas(job.training.seq_len),
                     settings.text("training.precision"),
                     counted(job.micro_batches(), "micro-batch", "micro-batches"),
                     job.training.micro_batch);
  const Fabric& fabric = scenario.interconnect.fabric;
  if (!fabric.shape.empty())
    out << fmt::format("a domain is a {} of {}\n", name_of(fabric.wiring),
                       fmt::join(fabric.shape, " x "));
  if (const std::optional<Inventory> parts = count_parts(fabric)) {
    out << fmt::format("a fabric of {} and {}\n", counted(parts->switches, "switch", "switches"),
                       counted(parts->cables, "cable", "cables"));
  }
  const int used = fabric.domain_size;
  if (const int size = fabric.shape.empty() ? settings.count("cluster.scale_up.size") : used;
      used < size)
    out << fmt::format("using {} of each domain's {} devices, to keep groups whole\n", used, size);
}

void write_stages(std::ostream& out, const Scenario& scenario, const Prediction& prediction) {
  const auto row = [&](const auto&... cells) {
    out << fmt::format("{:>5}{:>8}{:>11}{:>14}{:>11}{:>17}{:>10}{}\n", cells...);
  };
  const MemoryUnit unit = MemoryUnit::suiting(prediction.overall.memory.total);
  out << '\n';
  row("Stage", "Layers", "Compute", "Exposed comm", "Bubble", "Activations " + unit.name,
      "Peak " + unit.name, "");
  for (int stage = 0; stage < length(prediction.stages); ++stage) {
    const auto& [times, memory] = prediction.stages[stage];
    row(stage, prediction.step.layers_on(stage), pretty(from_seconds(times.compute)),
        pretty(from_seconds(times.exposed_comm)), pretty(from_seconds(times.bubble)),
        unit.number(memory.live.use[MemoryKind::activations]), unit.number(memory.total),
        memory.total > scenario.device_of(stage).memory ? "  too much" : "");
  }
  if (const Layout& layout = scenario.job.layout; layout.pp > 1) {
    out << (layout.chunk_layers.empty()
                ? fmt::format("The layers are split by the rule `{}`.\n",
                              name_of(layout.split_rule))
                : "The layers are split as parallel.stage_split lists them.\n");
  }
}

void write_stragglers(std::ostream& out, const Prediction& prediction) {
  const auto time = [](double seconds) { return pretty(from_seconds(seconds)); };
  if (const std::optional<double> healthy = prediction.healthy_step_seconds) {
    std::string culprit = "the link " + prediction.slowest_link;
    if (prediction.slowest_device)
      culprit = prediction.slowest_link.empty()
                    ? fmt::format("device {}", *prediction.slowest_device)
                    : "the " + prediction.slowest_link;
    out << (prediction.slowest_device || !prediction.slowest_link.empty()
                ? fmt::format(
                      "\nWhat holds the step back most is {}. On sound hardware it takes {}.\n",
                      culprit, time(*healthy))
                : "\nNothing that is degraded holds the step back.\n");
  }
  const std::vector<double>& steps = prediction.jittered_seconds;
  if (steps.empty()) return;
  out << fmt::format(
      "\nWith jitter, {} steps take {} on average: from {} to {}, and 95% within {}.\n",
      steps.size(), time(mean(steps)), time(steps.front()), time(steps.back()),
      time(quantile(steps, 0.95)));
}

void write_training_run(std::ostream& out, const Settings& settings, const TrainingRun& run) {
  out << fmt::format("\nTraining on {} tokens takes {} days and {} device-hours",
                     settings.text("training.tokens"), rounded(run.days),
                     rounded(run.device_hours));
  if (run.energy_mwh) out << fmt::format(", uses {} MWh", rounded(*run.energy_mwh));
  if (run.cost) out << ", at a cost of " << rounded(*run.cost);
  out << ".\n";
  if (const int spare = unused_devices(settings) + run.idle_devices; spare > 0 && run.cost) {
    out << fmt::format("That cost pays for {} that the job doesn't use.\n",
                       counted(spare, "device", "devices"));
  }
  out << fmt::format("Goodput is {:.1f}%, with {} failures and a checkpoint every {}.\n",
                     100 * run.goodput, rounded(run.expected_failures),
                     rounded_period(run.checkpoint_interval_seconds));
}

void write_trust(std::ostream& out, const Scenario& scenario, const Prediction& prediction) {
  const Trust& trust = scenario.trust;
  if (trust.evidence == Evidence::ideal) return;
  const Range time = Range::around(prediction.step_seconds, trust.time_error);
  const Range memory = Range::around(in_gib(prediction.overall.memory.total), trust.memory_error);
  out << fmt::format("\nExpect {} to {}, and {:.1f} to {:.1f} GiB.\n",
                     pretty(from_seconds(time.low)), pretty(from_seconds(time.high)), memory.low,
                     memory.high);
  if (trust.evidence == Evidence::runs) {
    out << fmt::format("The range comes from measured runs of {} on {}.\n",
                       scenario.settings.text("software.name"), device_label(scenario.settings));
  }
  for (const std::string& caveat : caveats_of(scenario, prediction)) out << caveat << '\n';
}

}  // namespace

std::string describe_layout(const Job& job) {
  const Layout& layout = job.layout;
  std::string text = degrees(layout, !job.model.sheets && !layout.plan);
  if (job.model.experts.count > 0) text += fmt::format(", ep {}", layout.ep);
  if (layout.expert_tp > 0) text += fmt::format(" x expert_tp {}", layout.expert_tp);
  if (job.training.forward_only) text += ", forward only";
  if (layout.chunks() > 1) text += fmt::format(", {}", name_of(layout.schedule));
  if (layout.schedule == ScheduleKind::interleaved && layout.chunks() > 1)
    text += fmt::format(" x {}", layout.virtual_stages);
  if (layout.plan) text += ", split by a plan";
  if (layout.tp > 1 && layout.sequence_parallel && !layout.plan) text += ", sequence_parallel";
  return text +
         fmt::format(", zero {}, recompute {}", layout.zero, name_of(job.training.recompute));
}

void write_times(std::ostream& out, const Prediction& prediction) {
  out << fmt::format("\n{:<24}{:>11}", "Iteration time", pretty(prediction.outcome.step_time));
  if (prediction.tokens_per_second > 0) {
    out << fmt::format("   {} tokens/s, MFU {:.1f}%",
                       with_commas(checked_round(prediction.tokens_per_second)),
                       100 * prediction.mfu);
  }
  out << '\n';
  if (prediction.step_seconds == 0) return;
  const MeanTimes& times = prediction.overall.times;
  const auto row = [&](std::string_view label, double seconds) {
    write_share(out, label, pretty(from_seconds(seconds)), seconds / prediction.step_seconds);
  };
  row("compute", times.compute);
  if (times.launch_gap >= prediction.step_seconds / 100)
    row("  of it, awaiting host", times.launch_gap);
  row("exposed communication", times.exposed_comm);
  row("pipeline bubble", times.bubble);
}

void write_memory(std::ostream& out, Bytes capacity, const Prediction& prediction) {
  const PeakMemory& peak = prediction.stages[prediction.fullest_stage].memory;
  const MemoryUnit unit = MemoryUnit::suiting(peak.total);
  out << fmt::format(
      "\n{:<24}{:>11}   of {}{}: {}\n", "Peak memory", unit.text(peak.total),
      MemoryUnit::suiting(capacity).text(capacity),
      length(prediction.stages) > 1 ? fmt::format(", on stage {}", prediction.fullest_stage) : "",
      prediction.fits ? "fits" : "DOES NOT FIT");
  const auto row = [&](std::string_view label, Bytes bytes) {
    write_share(out, label, unit.text(bytes), in_gib(bytes) / in_gib(peak.total));
  };
  for (const MemoryKind kind : memory_kinds) row(name_of(kind), peak.live.use[kind]);
  row("allocator and runtime", peak.total - peak.live.use.total());
}

void write_run_summary(std::ostream& out, const Scenario& scenario, const Prediction& prediction) {
  const std::optional<TrainingRun> run =
      plan_training_run(scenario, prediction.mean_step_seconds());
  write_heading(out, scenario, prediction);
  write_times(out, prediction);
  write_memory(out, scenario.device_of(prediction.fullest_stage).memory, prediction);
  write_stages(out, scenario, prediction);
  write_stragglers(out, prediction);
  if (run) write_training_run(out, scenario.settings, *run);
  write_trust(out, scenario, prediction);
}

void write_faster_split(std::ostream& out, const Scenario& scenario, const Prediction& prediction,
                        const Prediction& faster) {
  out << fmt::format(
      "\nWith the layers split as [{}], the step takes {}, which is {:.0f}% less:\n"
      "  --set parallel.stage_split=balanced{}\n",
      fmt::join(faster.step.chunk_layers, ", "), pretty(faster.outcome.step_time),
      100 * (1 - faster.step_seconds / prediction.step_seconds),
      scenario.job.framework.balance == Balance::time ? "" : " --set software.balance=time");
}

void write_remedies(std::ostream& out, const Scenario& scenario, const Prediction& prediction,
                    const std::vector<Remedy>& remedies) {
  const PeakMemory& peak = prediction.stages[prediction.fullest_stage].memory;
  const MemoryKind largest = *std::ranges::max_element(
      memory_kinds, {}, [&](MemoryKind kind) { return peak.live.use[kind]; });
  out << fmt::format("\nIt is {} over. The largest part is {} ({}).\n",
                     pretty(peak.total - scenario.device_of(prediction.fullest_stage).memory),
                     name_of(largest), pretty(peak.live.use[largest]));
  if (remedies.empty() || !remedies.front().fits) {
    out << "No change that was tried fits it on these devices: add devices, or use larger ones.\n";
  }
  if (remedies.empty()) return;
  out << (remedies.front().fits ? "It fits on the same devices with:\n" : "The nearest is:\n");
  for (const Remedy& remedy : remedies) {
    out << fmt::format("  {:>7.2f} GiB, {:>8} a step:", in_gib(remedy.peak),
                       pretty(remedy.step_time));
    for (const auto& [key, value] : remedy.changes) out << " --set " << key << '=' << value;
    out << '\n';
  }
}

void write_explanation(std::ostream& out, const Prediction& prediction,
                       const Explanation& explanation) {
  out << "\nCritical path\n";
  for (const auto& [work, axis, time] : explanation.critical_path) {
    write_share(out, axis.empty() ? work : fmt::format("{} {}", axis, work), pretty(time),
                in_seconds(time) / prediction.step_seconds);
  }
  out << "\nLargest tensors at the peak, over all layers and micro-batches\n";
  for (const auto& [name, bytes] : explanation.peak_tensors)
    out << fmt::format("  {:<28}{:>7.2f} GiB\n", name, in_gib(bytes));
  out << "\nWith twice the\n";
  for (const auto& [resource, time] : explanation.doublings) {
    out << fmt::format("  {:<22}{:>11}{:>+7.1f}%\n", resource, pretty(time),
                       100 * (in_seconds(time) / prediction.step_seconds - 1));
  }
}

void write_preset_list(std::ostream& out) {
  for (const std::string_view folder : preset_folders) {
    out << fmt::format("{:<10}{}\n", folder, fmt::join(preset_names(folder), " "));
  }
}

}  // namespace stepcast
