#include "results/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "core/quantity.h"
#include "results/display.h"
#include "results/fields.h"
#include "scenario/analysis/training_run.h"
#include "workload/program/module_blocks.h"

namespace stepcast {
namespace {

std::string pretty_seconds(double seconds) { return pretty(from_seconds(seconds)); }

std::string pretty_parameters(std::int64_t count) {
  const auto value = static_cast<double>(count);
  return value >= 1e9 ? fmt::format("{:.1f}B", value / 1e9) : fmt::format("{:.1f}M", value / 1e6);
}

/// A line for each way in which the job is not the plain training of one text after another.
std::string fine_tuning_text(const Training& training, const ModelTotals& totals) {
  std::string text;
  if (!training.lora_targets.empty()) text += fmt::format("LoRA of rank {}: ", training.lora_rank);
  if (!training.lora_targets.empty() || !training.frozen.empty())
    text += fmt::format("{} parameters train\n", pretty_parameters(totals.trainable_parameters));
  if (training.documents.is_packed()) {
    text += fmt::format("packed documents of {} tokens{}\n",
                        with_commas(checked_round(training.documents.mean_length())),
                        training.documents.varies() ? " on average" : "");
  }
  if (training.images == 0) return text;
  return text + fmt::format(
                    "{} of {} tokens in each sequence, through a vision tower of {} parameters\n",
                    counted(training.images, "image", "images"), with_commas(training.image_tokens),
                    pretty_parameters(totals.vision_parameters));
}

std::string recipe_text(const Training& training) {
  if (!training.recipe) return "";
  std::string text = "precision recipe " + training.recipe->name;
  if (training.quantized_weights) text += ", quantized weights";
  if (training.fp8_attention) text += ", fp8 attention";
  if (training.fp8_activation_input) text += ", activation inputs saved in fp8";
  if (training.fp8_head) text += ", fp8 head";
  return text + '\n';
}

std::string experts_text(const Job& job) {
  if (!job.model.has_experts() || job.model.sheets) return "";
  const ExpertOptions& options = job.framework.experts;
  std::string text = fmt::format("{} experts", name_of(options.matmul));
  if (job.layout.ep > 1) text += fmt::format(", dispatched by {}", name_of(options.dispatcher));
  if (job.layout.ep > 1 && job.layout.pairs_passes())
    text += " beside another micro-batch's compute";
  if (job.training.load_of_others < 1)
    text +=
        fmt::format(", with {:.3g} times the mean on the busiest rank", job.training.expert_load);
  return text + '\n';
}

std::string offload_text(const Job& job, const Modules& modules, const Prediction& prediction) {
  if (!job.training.offloads_optimizer()) return "";
  Bytes most;
  for (const std::vector<int>& positions : prediction.step.stage_positions) {
    Bytes state;
    for (const int position : positions)
      state += resident_memory(modules[prediction.step.module_of[position]],
                               true)[MemoryKind::optimizer];
    most = std::max(most, state);
  }
  return fmt::format(
      "the optimizer's state takes up to {} of host memory for each device, and {} as exposed "
      "communication\n",
      pretty(most),
      job.framework.updates_on_cpu ? "its update on the CPU counts" : "its copies count");
}

std::string heading_text(const Scenario& scenario, const Prediction& prediction) {
  const Job& job = scenario.job;
  const Settings& settings = scenario.settings;
  const ModelTotals& totals = prediction.totals;
  std::string text = fmt::format(
      "{} ({} parameters{}) on {} x {} ({}), software {}\n{}\n"
      "batch {} x {} tokens in {}: {} of {} on each dp rank\n",
      settings.text("model.name"), pretty_parameters(totals.parameters),
      totals.active_parameters < totals.parameters
          ? ", " + pretty_parameters(totals.active_parameters) + " active"
          : "",
      with_commas(settings.count("cluster.devices")), device_label(settings),
      settings.text("cluster.name"), settings.text("software.name"), describe_layout(job),
      with_commas(job.training.global_batch), with_commas(job.training.seq_len),
      settings.text("training.precision"),
      counted(job.micro_batches(), "micro-batch", "micro-batches"), job.training.micro_batch);
  text += recipe_text(job.training) + experts_text(job);
  if (settings.has("training.optimizer") && job.training.optimizer != default_optimizer)
    text += fmt::format("optimizer {}\n", job.training.optimizer);
  text += offload_text(job, *prediction.step.modules, prediction);
  text += fine_tuning_text(job.training, totals);
  const Fabric& fabric = scenario.interconnect.fabric;
  if (!fabric.shape.empty()) {
    const bool wraps =
        std::ranges::any_of(fabric.shape, [&](int side) { return side % fabric.wraps_every == 0; });
    text += fmt::format("a domain is a {} of {}\n", name_of(wraps ? fabric.wiring : Wiring::mesh),
                        fmt::join(fabric.shape, " x "));
  }
  if (const auto parts = fabric_inventory(fabric)) {
    text += fmt::format("a fabric of {} and {}\n", counted(parts->switches, "switch", "switches"),
                        counted(parts->cables, "cable", "cables"));
  }
  const int used = fabric.domain_size;
  if (const int size = fabric.shape.empty() ? settings.count("cluster.scale_up.size") : used;
      used < size)
    text += fmt::format("using {} of each domain's {} devices, to keep groups whole\n", used, size);
  return text;
}

std::string stages_text(const Scenario& scenario, const Prediction& prediction) {
  const auto row = [](const auto&... cells) {
    return fmt::format("{:>5}{:>8}{}{:>17}{:>10}{}\n", cells...);
  };
  const MemoryUnit unit = MemoryUnit::for_peak(prediction.overall.memory.total);
  std::string text = '\n' + row("Stage", "Layers", time_headings, "Activations " + unit.name,
                                "Peak " + unit.name, "");
  for (int stage = 0; stage < length(prediction.stages); ++stage) {
    const auto& [times, memory] = prediction.stages[stage];
    text += row(stage, prediction.step.layers_on(stage), time_columns(times),
                unit.number(memory.live.use[MemoryKind::activations]), unit.number(memory.total),
                memory.total > scenario.device_of(stage).memory ? "  too much" : "");
  }
  const Layout& layout = scenario.job.layout;
  if (layout.pp == 1) return text;
  if (!layout.chunk_layers.empty())
    return text + "The layers are split as parallel.stage_split lists them.\n";
  return text + fmt::format("The layers are split by the rule `{}`.\n", name_of(layout.split_rule));
}

std::string slowest_part_text(const Prediction& prediction) {
  if (!prediction.healthy_step_seconds) return "";
  const std::string& link = prediction.slowest_link;
  if (!prediction.slowest_device && link.empty())
    return "\nNothing that is degraded holds the step back.\n";
  const std::string part = link.empty() ? fmt::format("device {}", *prediction.slowest_device)
                                        : (prediction.slowest_device ? "the " : "the link ") + link;
  return fmt::format("\nWhat holds the step back most is {}. On sound hardware it takes {}.\n",
                     part, pretty_seconds(*prediction.healthy_step_seconds));
}

std::string spread_text(const Scenario& scenario, const std::vector<double>& steps) {
  if (steps.empty()) return "";
  return fmt::format(
      "\nWith {}, {} steps take {} on average: from {} to {}, and 95% within {}.\n",
      scenario.settings.number("simulation.jitter") > 0 ? "jitter" : "documents drawn at random",
      steps.size(), pretty_seconds(mean(steps)), pretty_seconds(steps.front()),
      pretty_seconds(steps.back()), pretty_seconds(quantile(steps, 0.95)));
}

std::string training_run_text(const Settings& settings, const TrainingRun& run) {
  std::string text =
      fmt::format("\nTraining on {} tokens takes {} days and {} device-hours",
                  settings.text("training.tokens"), rounded(run.days), rounded(run.device_hours));
  if (run.energy_mwh) text += fmt::format(", uses {} MWh", rounded(*run.energy_mwh));
  if (run.cost) text += ", at a cost of " + rounded(*run.cost);
  text += ".\n";
  if (const int spare = unused_devices(settings) + run.idle_devices; spare > 0 && run.cost) {
    text += fmt::format("That cost pays for {} that the job doesn't use.\n",
                        counted(spare, "device", "devices"));
  }
  return text + fmt::format("Goodput is {:.1f}%, with {} failures and a checkpoint every {}.\n",
                            100 * run.goodput, rounded(run.expected_failures),
                            rounded_period(run.checkpoint_interval_seconds));
}

std::string error_range_text(const Scenario& scenario, const Prediction& prediction) {
  const ErrorEstimate& error_estimate = scenario.error_estimate;
  if (error_estimate.evidence == Evidence::ideal) return "";
  const Range time = Range::around(prediction.step_seconds, error_estimate.time_error);
  const Range memory =
      Range::around(in_gib(prediction.overall.memory.total), error_estimate.memory_error);
  std::string text =
      fmt::format("\nExpect {} to {}, and {:.1f} to {:.1f} GiB.\n", pretty_seconds(time.low),
                  pretty_seconds(time.high), memory.low, memory.high);
  if (error_estimate.evidence == Evidence::runs) {
    text += fmt::format("The range comes from measured runs of {} on {}.\n",
                        scenario.settings.text("software.name"), device_label(scenario.settings));
  }
  for (const std::string& caveat : caveats_of(scenario, prediction)) text += caveat + '\n';
  return text;
}

}  // namespace

std::string describe_layout(const Job& job) {
  const Layout& layout = job.layout;
  std::string text = fmt::format("dp {} x tp {} x pp {}", layout.dp, layout.tp, layout.pp);
  if (layout.sp > 1) text += fmt::format(" x sp {}", layout.sp);
  if (layout.ulysses_degree > 1) {
    text += fmt::format(" (ulysses {} x ring {})", layout.ulysses_degree,
                        layout.sp / layout.ulysses_degree);
  } else if (layout.sp > 1 && !job.model.sheets && !layout.plan) {
    text += fmt::format(" ({})", name_of(layout.sp_style));
  }
  if (job.model.has_experts()) text += fmt::format(", ep {}", layout.ep);
  if (layout.expert_tp > 0) text += fmt::format(" x expert_tp {}", layout.expert_tp);
  if (job.training.forward_only) text += ", forward only";
  if (layout.chunks() > 1) text += fmt::format(", {}", name_of(layout.schedule));
  if (layout.traits().interleaves && layout.chunks() > 1)
    text += fmt::format(" x {}", layout.virtual_stages);
  if (layout.plan) text += ", split by a plan";
  if (layout.tp > 1 && layout.sequence_parallel && !layout.plan) text += ", sequence_parallel";
  const Training& training = job.training;
  text += fmt::format(", zero {}, recompute {}", layout.zero, name_of(training.recompute));
  if (training.recompute == Recompute::selective &&
      training.recompute_modules != Training().recompute_modules)
    text += fmt::format(" ({})", fmt::join(training.recompute_modules, ", "));
  return text;
}

std::string share_line(std::string_view label, const std::string& amount, double share) {
  constexpr int full_bar = 30;
  const std::string bar(std::lround(share * full_bar), '#');
  return fmt::format("  {:<24}{:>9}{:>7.1f}%{}{}\n", label, amount, 100 * share,
                     bar.empty() ? "" : "  ", bar);
}

std::string time_columns(const MeanTimes& times) {
  return fmt::format("{:>11}{:>14}{:>11}", pretty_seconds(times.compute),
                     pretty_seconds(times.exposed_comm), pretty_seconds(times.bubble));
}

std::string times_text(const Prediction& prediction) {
  std::string text =
      fmt::format("\n{:<24}{:>11}", "Iteration time", pretty(prediction.outcome.step_time));
  if (prediction.tokens_per_second > 0) {
    text +=
        fmt::format("   {} tokens/s, MFU {:.1f}% of the 16-bit peak",
                    with_commas(checked_round(prediction.tokens_per_second)), 100 * prediction.mfu);
  }
  text += '\n';
  if (prediction.step_seconds == 0) return text;
  const MeanTimes& times = prediction.overall.times;
  const auto row = [&](std::string_view label, double seconds) {
    text += share_line(label, pretty_seconds(seconds), seconds / prediction.step_seconds);
  };
  row("compute", times.compute);
  if (times.launch_gap >= prediction.step_seconds / 100)
    row("  of it, awaiting host", times.launch_gap);
  row("exposed communication", times.exposed_comm);
  row("pipeline bubble", times.bubble);
  return text;
}

std::string memory_text(Bytes capacity, const Prediction& prediction) {
  const PeakMemory& peak = prediction.stages[prediction.fullest_stage].memory;
  const MemoryUnit unit = MemoryUnit::for_peak(peak.total);
  std::string text = fmt::format(
      "\n{:<24}{:>11}   of {}{}: {}\n", "Peak memory", unit.text(peak.total),
      MemoryUnit::for_peak(capacity).text(capacity),
      length(prediction.stages) > 1 ? fmt::format(", on stage {}", prediction.fullest_stage) : "",
      prediction.fits ? "fits" : "DOES NOT FIT");
  const auto row = [&](std::string_view label, Bytes bytes) {
    text += share_line(label, unit.text(bytes), in_gib(bytes) / in_gib(peak.total));
  };
  for (const MemoryKind kind : memory_kinds) row(name_of(kind), peak.live.use[kind]);
  row("allocator and runtime", peak.total - peak.live.use.total());
  return text;
}

std::string run_text(const Scenario& scenario, const Prediction& prediction) {
  const auto run = plan_training_run(scenario, prediction.mean_step_seconds());
  return heading_text(scenario, prediction) + times_text(prediction) +
         memory_text(scenario.device_of(prediction.fullest_stage).memory, prediction) +
         stages_text(scenario, prediction) + slowest_part_text(prediction) +
         spread_text(scenario, prediction.sampled_seconds) +
         (run ? training_run_text(scenario.settings, *run) : "") +
         error_range_text(scenario, prediction);
}

}  // namespace stepcast
