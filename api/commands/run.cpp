#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/text.h"
#include "results/command.h"
#include "results/fields.h"
#include "results/links.h"
#include "results/run_files.h"
#include "results/studies/study_report.h"
#include "results/summary.h"
#include "scenario/analysis/explain.h"
#include "scenario/analysis/faster_split.h"
#include "scenario/analysis/remedies.h"
#include "scenario/stragglers.h"
#include "tools/frameworks/emit.h"

namespace stepcast {
namespace {

struct RunRequest : Request {
  using Request::Request;
  ConfigInput config = config_options();
  Format format = format_option();
  std::optional<Path> out = option<Path>(
      "out", "DIR", "Write results.csv, devices.csv, links.csv and the resolved config.yaml.");
  std::optional<Path> trace = trace_option();
  bool explain = switch_option("explain",
                               "Also show the critical path, the largest tensors at the peak, the "
                               "gain from faster hardware, and the busiest links.");
  std::optional<std::string> emit =
      option("emit", "FRAMEWORK",
             "Give the command that launches this job with megatron, torchtitan, deepspeed or "
             "maxtext, instead of the results.",
             {.kind = ValueType::Kind::choice,
              .choices = {emitted_frameworks.begin(), emitted_frameworks.end()}});
  bool no_fold =
      switch_option("no-fold", "Simulate every rank. It is slower, with the same result.");
  bool no_reuse =
      switch_option("no-reuse", "Simulate every operator. It is slower, with the same result.");
};

std::string faster_split_text(const Scenario& scenario, const Prediction& prediction) {
  const std::optional<Prediction> faster = find_faster_split(scenario, prediction);
  if (!faster) return "";
  return fmt::format(
      "\nWith the layers split as [{}], the step takes {}, which is {:.0f}% less:\n"
      "  --set parallel.stage_split=balanced{}\n",
      fmt::join(faster->step.chunk_layers, ", "), pretty(faster->outcome.step_time),
      100 * (1 - faster->step_seconds / prediction.step_seconds),
      scenario.job.framework.balance == Balance::time ? "" : " --set software.balance=time");
}

/// Lists changes that would make a job fit. Finding them takes about a dozen further simulations.
std::string memory_fixes_text(const Settings& given, const SimulatedRun& run) {
  const Prediction& prediction = run.prediction;
  const PeakMemory& peak = prediction.stages[prediction.fullest_stage].memory;
  const MemoryKind largest = *std::ranges::max_element(
      memory_kinds, {}, [&](MemoryKind kind) { return peak.live.use[kind]; });
  std::string text =
      fmt::format("\nIt is {} over. The largest part is {} ({}).\n",
                  pretty(peak.total - run.scenario.device_of(prediction.fullest_stage).memory),
                  name_of(largest), pretty(peak.live.use[largest]));
  const auto fixes = find_remedies(given, prediction);
  if (fixes.empty() || !fixes.front().fits)
    text += "No change that was tried fits it on these devices: add devices, or use larger ones.\n";
  if (fixes.empty()) return text;
  text += fixes.front().fits ? "It fits on the same devices with:\n" : "The nearest is:\n";
  for (const auto& fix : fixes) {
    text += fmt::format("  {:>7.2f} GiB, {:>8} a step:", in_gib(fix.peak), pretty(fix.step_time));
    for (const auto& [key, value] : fix.changes) text += fmt::format(" --set {}={}", key, value);
    text += '\n';
  }
  return text;
}

Table fixes_table(const Settings& given, const Prediction& prediction) {
  Table table{"fixes"};
  for (const Remedy& fix : find_remedies(given, prediction)) {
    table.rows.push_back({{"fits", fix.fits},
                          {"peak_memory_gib", in_gib(fix.peak)},
                          {"step_time_s", in_seconds(fix.step_time)}});
    Settings::Map changes;
    for (const auto& [key, value] : fix.changes) changes[key] = {value};
    table.nested.push_back(keys_table("changes", changes));
  }
  return table;
}

void add_explanation(Report& report, const Scenario& scenario, const Prediction& prediction) {
  const Explanation explanation = explain(scenario, prediction);
  std::string text = "\nCritical path\n";
  Table path{"critical_path"};
  for (const auto& [work, axis, time] : explanation.critical_path) {
    path.rows.push_back({{"work", work}, {"axis", axis}, {"time_s", in_seconds(time)}});
    text += share_line(axis.empty() ? work : fmt::format("{} {}", axis, work), pretty(time),
                       in_seconds(time) / prediction.step_seconds);
  }
  text += "\nLargest tensors at the peak, over all layers and micro-batches\n";
  Table tensors{"peak_tensors"};
  for (const auto& [name, bytes] : explanation.peak_tensors) {
    tensors.rows.push_back({{"name", name}, {"size_gib", in_gib(bytes)}});
    text += fmt::format("  {:<28}{:>7.2f} GiB\n", name, in_gib(bytes));
  }
  text += "\nWith twice the\n";
  Table doublings{"doublings"};
  for (const auto& [resource, time] : explanation.doublings) {
    doublings.rows.push_back({{"resource", resource}, {"step_time_s", in_seconds(time)}});
    text += fmt::format("  {:<22}{:>11}{:>+7.1f}%\n", resource, pretty(time),
                        100 * (in_seconds(time) / prediction.step_seconds - 1));
  }
  report.tables.insert(report.tables.end(), {path, tensors, doublings});
  report.text.emplace_back(text);
  add_hottest_links(report, scenario, prediction);
}

Report run_config(const RunRequest& request) {
  if (request.explain && request.format == Format::csv)
    throw InputError("--explain has no place in a row of CSV. Use --format text or json.");
  if (request.emit && (request.explain || request.has("format")))
    throw InputError("--emit prints flags instead of results. Leave out --explain and --format.");
  const Settings given = request.config.settings();
  const auto run = std::make_shared<SimulatedRun>(SimulatedRun{read_scenario(given)});
  const Scenario& scenario = run->scenario;
  Prediction& prediction = run->prediction;
  if (request.out) check_run_folder(*request.out);

  Report report;
  at_location({given.source()}, [&] {
    prediction = simulate(scenario, {.fold = !request.no_fold,
                                     .reuse = !request.no_reuse,
                                     .timeline = request.trace || request.explain,
                                     .links = request.out || request.explain});
    add_stragglers(scenario, prediction, {.fold = !request.no_fold, .reuse = !request.no_reuse});
    report.warnings = prediction.warnings;
    if (!request.emit) return;
    const std::string framework = lowercase(*request.emit);
    const std::string flags =
        emit_command(framework, scenario, prediction.step.chunk_layers, report.warnings);
    report.fields = {{"megatron_flags", framework == "megatron" ? flags : ""},
                     {"launch_command", flags}};
    report.text = {flags};
  });
  OutputFiles files;
  if (request.out && add_run_folder(files, *request.out, scenario, prediction))
    report.warnings.push_back(replacement_warning(*request.out));
  if (request.trace) add_timeline(files, *request.trace, prediction);
  report.files = files.commit();
  if (request.emit) return report;

  prediction.warnings = report.warnings;
  report.fields = run_record(scenario, prediction);
  report.tables = run_tables(prediction);
  report.text = {[run] { return run_text(run->scenario, run->prediction); },
                 [run] { return faster_split_text(run->scenario, run->prediction); }};
  add_views(report, [run] { return to_csv({run_record(run->scenario, run->prediction)}); },
            {run, &run->scenario});
  report.extras = {{"fixes", [given, run] { return fixes_table(given, run->prediction); }},
                   {"keys", [run] { return keys_table("keys", run->scenario.settings.values()); }}};
  if (request.explain) add_explanation(report, scenario, prediction);
  if (!prediction.fits)
    report.text.emplace_back([given, run] { return memory_fixes_text(given, *run); });
  return report;
}

}  // namespace

Command run_command() {
  return make_command(
      run_config,
      {"run", 10, "Simulate one training step of a config file, or of a built-in example.",
       "stepcast run llama3-70b --set parallel.tp=8 --out tp8"});
}

}  // namespace stepcast
