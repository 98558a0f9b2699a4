#include "results/fields.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/quantity.h"
#include "results/display.h"
#include "scenario/analysis/training_run.h"
#include "scenario/config/schema.h"

namespace stepcast {
namespace {

Record straggler_fields(const Prediction& prediction) {
  Record record;
  if (prediction.healthy_step_seconds)
    record.push_back({"healthy_step_time_s", *prediction.healthy_step_seconds});
  if (prediction.slowest_device) record.push_back({"slowest_device", *prediction.slowest_device});
  if (!prediction.slowest_link.empty()) record.push_back({"slowest_link", prediction.slowest_link});
  const std::vector<double>& steps = prediction.sampled_seconds;
  if (steps.empty()) return record;
  return join_records({record,
                       {{"step_time_mean_s", mean(steps)},
                        {"step_time_min_s", steps.front()},
                        {"step_time_p50_s", median(steps)},
                        {"step_time_p95_s", quantile(steps, 0.95)},
                        {"step_time_max_s", steps.back()}}});
}

Record training_run_fields(const std::optional<TrainingRun>& run) {
  if (!run) return {};
  Record record{{"days", run->days},
                {"device_hours", run->device_hours},
                {"goodput", run->goodput},
                {"checkpoint_interval_s", run->checkpoint_interval_seconds},
                {"expected_failures", run->expected_failures}};
  if (run->energy_mwh) record.push_back({"energy_mwh", *run->energy_mwh});
  if (run->cost) record.push_back({"cost", *run->cost});
  if (run->idle_devices > 0) record.push_back({"idle_devices", run->idle_devices});
  return record;
}

/// The whole run at both ends of the step's range.
Record run_range_fields(const Scenario& scenario, double step_seconds) {
  const Range step = Range::around(step_seconds, scenario.error_estimate.time_error);
  const std::optional<TrainingRun> low = plan_training_run(scenario, step.low);
  const std::optional<TrainingRun> high = plan_training_run(scenario, step.high);
  if (!low || !high) return {};
  Record record{{"days_low", low->days}, {"days_high", high->days}};
  if (!low->cost || !high->cost) return record;
  return join_records(
      {record,
       {{"cost_low", *low->cost},
        {"cost_high", *high->cost},
        {"currency", std::string(scenario.settings.text_or_default("purchase.currency"))}}});
}

}  // namespace

Record degree_fields(const Layout& layout) {
  return {{"devices", layout.mesh().ranks()},
          {"dp", layout.dp},
          {"tp", layout.tp},
          {"pp", layout.pp},
          {"sp", layout.sp}};
}

Record time_fields(const MeanTimes& times) {
  return {{"compute_s", times.compute},
          {"exposed_comm_s", times.exposed_comm},
          {"bubble_s", times.bubble},
          {"launch_gap_s", times.launch_gap}};
}

Record peak_fields(const PeakMemory& memory) {
  return {{"peak_allocated_gib", in_gib(memory.live.use.total())},
          {"peak_reserved_gib", in_gib(memory.reserved)},
          {"peak_memory_gib", in_gib(memory.total)}};
}

Record usage_fields(const Usage& usage) {
  Record record = join_records({time_fields(usage.times),
                                peak_fields(usage.memory),
                                {{"peak_time_s", in_seconds(usage.memory.live.time)}}});
  for (const MemoryKind kind : memory_kinds)
    record.push_back({fmt::format("{}_gib", name_of(kind)), in_gib(usage.memory.live.use[kind])});
  return record;
}

Record step_fields(const Prediction& prediction) {
  Record record = time_fields(prediction.overall.times);
  const double bubble = prediction.overall.times.bubble;
  record.push_back({"bubble_fraction", bubble > 0 ? bubble / prediction.step_seconds : 0.0});
  return record;
}

Record status_fields(bool fits, Bytes capacity, const Prediction& prediction) {
  if (fits) return {{"status", "ok"}, {"reason", ""}};
  const Bytes needed = prediction.overall.memory.total;
  const MemoryUnit unit = MemoryUnit::for_peak(needed);
  return {
      {"status", "out_of_memory"},
      {"reason", fmt::format("stage {} needs {} and the device has {}", prediction.fullest_stage,
                             unit.text(needed), unit.text(capacity))}};
}

Table collectives_table(const Program& program) {
  Table collectives{"collectives"};
  for (const auto& total : communication_totals(program, 0)) {
    collectives.rows.push_back({{"axis", total.axis},
                                enum_field("kind", total.kind),
                                {"count", total.count},
                                {"bytes", total.bytes.count()}});
  }
  return collectives;
}

Record run_record(const Scenario& scenario, const Prediction& prediction) {
  const Job& job = scenario.job;
  const Layout& layout = job.layout;
  const Settings& settings = scenario.settings;
  const Bytes capacity = scenario.device_of(prediction.fullest_stage).memory;
  Record degrees = degree_fields(layout);
  if (const int unused = unused_devices(settings); unused > 0) {
    degrees.front() = {"devices", layout.mesh().ranks() + unused};
    degrees.push_back({"devices_used", layout.mesh().ranks()});
  }
  const ErrorEstimate& error_estimate = scenario.error_estimate;
  const Range time = Range::around(prediction.step_seconds, error_estimate.time_error);
  const Range memory =
      Range::around(in_gib(prediction.overall.memory.total), error_estimate.memory_error);
  const auto parts = cluster_parts(scenario);
  return join_records(
      {{{"name", settings.text("name")}},
       status_fields(prediction.fits, capacity, prediction),
       {{"model", settings.text("model.name")},
        {"cluster", settings.text("cluster.name")},
        {"software", settings.text("software.name")}},
       std::move(degrees),
       {{"ep", layout.ep},
        {"micro_batch", job.training.micro_batch},
        {"virtual_stages", layout.virtual_stages},
        enum_field("schedule", layout.schedule),
        {"zero", layout.zero},
        enum_field("recompute", job.training.recompute),
        {"sequence_parallel", layout.sequence_parallel},
        enum_field("sp_style", layout.sp_style),
        {"seq_len", job.training.seq_len},
        {"global_batch", job.training.global_batch},
        {"parameters", prediction.totals.parameters},
        {"model_flops", prediction.totals.step_flops.count},
        {"step_time_s", prediction.step_seconds}},
       step_fields(prediction),
       {{"tokens_per_s", prediction.tokens_per_second}, {"mfu", prediction.mfu}},
       peak_fields(prediction.overall.memory),
       {{"device_memory_gib", in_gib(capacity)},
        {"fits", prediction.fits},
        enum_field("evidence", error_estimate.evidence),
        {"step_time_low_s", time.low},
        {"step_time_high_s", time.high},
        {"peak_memory_low_gib", memory.low},
        {"peak_memory_high_gib", memory.high},
        {"results_version", results_version}},
       parts ? Record{{"switches", parts->switches}, {"cables", parts->cables}} : Record(),
       straggler_fields(prediction),
       training_run_fields(plan_training_run(scenario, prediction.mean_step_seconds())),
       {{"warnings", prediction.warnings},
        {"caveats", caveats_of(scenario, prediction)},
        {"stage_split", settings.text("parallel.stage_split")},
        {"chunk_layers", fmt::format("{}", fmt::join(prediction.step.chunk_layers, " "))},
        {"active_parameters", prediction.totals.active_parameters},
        {"trainable_parameters", prediction.totals.trainable_parameters},
        {"vision_parameters", prediction.totals.vision_parameters},
        enum_field("precision", job.training.matmul_type()),
        {"precision_recipe", job.training.recipe ? job.training.recipe->name : std::string("none")},
        {"mfu_peak_flops", prediction.mfu_peak.per_second},
        {"shared_time_error", error_estimate.shared_error},
        {"own_time_error", error_estimate.own_error()}},
       run_range_fields(scenario, prediction.mean_step_seconds())});
}

std::vector<Table> run_tables(const Prediction& prediction) {
  Table stages{"stages"};
  for (int stage = 0; stage < length(prediction.stages); ++stage) {
    stages.rows.push_back(join_records({{{"stage", stage},
                                         {"layers", prediction.step.layers_on(stage)},
                                         {"parameters", prediction.step.parameters_on(stage)}},
                                        usage_fields(prediction.stages[stage])}));
  }
  return {stages, collectives_table(prediction.step.program)};
}

Table keys_table(const char* name, const Settings::Map& keys) {
  Table table{.name = name, .output = Table::Output::json_object};
  for (const auto& [key, setting] : keys) {
    table.rows.push_back({{"key", key},
                          setting.is_list ? Field{"value", split(setting.text, ",")}
                                          : Field{"value", setting.text}});
  }
  return table;
}

Field typed_field(const std::string& key, const std::string& text) {
  const Key* known = find_key(key);
  const ValueType::Kind kind = known != nullptr ? known->type.kind : ValueType::Kind::text;
  if (kind == ValueType::Kind::count) return {key, parse_count(text)};
  if (kind == ValueType::Kind::number) return {key, parse_number(text)};
  if (kind == ValueType::Kind::ratio) return {key, parse_ratio(text)};
  if (kind == ValueType::Kind::flag) return {key, parse_flag(text)};
  return {key, text};
}

}  // namespace stepcast
