#include "results/fields.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ostream>

#include "core/quantity.h"
#include "results/caveats.h"
#include "results/display.h"
#include "scenario/analysis/training_run.h"
#include "scenario/config/schema.h"

namespace stepcast {
namespace {

template <class Enum>
std::string text_of(Enum value) {
  return std::string(name_of(value));
}

Record straggler_fields(const Prediction& prediction) {
  Record record;
  if (prediction.healthy_step_seconds)
    record.push_back({"healthy_step_time_s", *prediction.healthy_step_seconds});
  if (prediction.slowest_device) record.push_back({"slowest_device", *prediction.slowest_device});
  if (!prediction.slowest_link.empty()) record.push_back({"slowest_link", prediction.slowest_link});
  const std::vector<double>& steps = prediction.jittered_seconds;
  if (steps.empty()) return record;
  append(record, {{"step_time_mean_s", mean(steps)},
                  {"step_time_min_s", steps.front()},
                  {"step_time_p50_s", median(steps)},
                  {"step_time_p95_s", quantile(steps, 0.95)},
                  {"step_time_max_s", steps.back()}});
  return record;
}

Record training_run_fields(const TrainingRun& run) {
  Record record{{"days", run.days},
                {"device_hours", run.device_hours},
                {"goodput", run.goodput},
                {"checkpoint_interval_s", run.checkpoint_interval_seconds},
                {"expected_failures", run.expected_failures}};
  if (run.energy_mwh) record.push_back({"energy_mwh", *run.energy_mwh});
  if (run.cost) record.push_back({"cost", *run.cost});
  if (run.idle_devices > 0) record.push_back({"idle_devices", run.idle_devices});
  return record;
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
  Record record = time_fields(usage.times);
  append(record, peak_fields(usage.memory));
  record.push_back({"peak_time_s", in_seconds(usage.memory.live.time)});
  for (const MemoryKind kind : memory_kinds) {
    record.push_back({text_of(kind) + "_gib", in_gib(usage.memory.live.use[kind])});
  }
  return record;
}

Record step_fields(const Prediction& prediction) {
  Record record = time_fields(prediction.overall.times);
  const double bubble = prediction.overall.times.bubble;
  record.push_back({"bubble_fraction", bubble > 0 ? bubble / prediction.step_seconds : 0.0});
  return record;
}

Record status_fields(bool fits, Bytes capacity, const Prediction& prediction) {
  if (fits) return {{"status", std::string("ok")}, {"reason", std::string()}};
  const Bytes needed = prediction.overall.memory.total;
  const MemoryUnit unit = MemoryUnit::suiting(needed);
  return {
      {"status", std::string("out_of_memory")},
      {"reason", fmt::format("stage {} needs {} and the device has {}", prediction.fullest_stage,
                             unit.text(needed), unit.text(capacity))}};
}

Table collectives_table(const Program& program) {
  Table collectives{"collectives"};
  for (const CommunicationTotal& total : communication_totals(program, 0)) {
    collectives.rows.push_back({{"axis", total.axis},
                                {"kind", text_of(total.kind)},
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
  Record record{{"name", settings.text("name")}};
  append(record, status_fields(prediction.fits, capacity, prediction));
  append(record, {{"model", settings.text("model.name")},
                  {"cluster", settings.text("cluster.name")},
                  {"software", settings.text("software.name")}});
  append(record, degree_fields(layout));
  if (const int unused = unused_devices(settings); unused > 0) {
    const int used = layout.mesh().ranks();
    std::ranges::find(record, "devices", &Field::name)->value = std::int64_t{used + unused};
    record.push_back({"devices_used", used});
  }
  append(record, {{"ep", layout.ep},
                  {"micro_batch", job.training.micro_batch},
                  {"virtual_stages", layout.virtual_stages},
                  {"schedule", text_of(layout.schedule)},
                  {"zero", layout.zero},
                  {"recompute", text_of(job.training.recompute)},
                  {"sequence_parallel", layout.sequence_parallel},
                  {"sp_style", text_of(layout.sp_style)},
                  {"seq_len", job.training.seq_len},
                  {"global_batch", job.training.global_batch},
                  {"parameters", prediction.totals.parameters},
                  {"model_flops", prediction.totals.step_flops.count},
                  {"step_time_s", prediction.step_seconds}});
  append(record, step_fields(prediction));
  append(record, {{"tokens_per_s", prediction.tokens_per_second}, {"mfu", prediction.mfu}});
  append(record, peak_fields(prediction.overall.memory));
  const Trust& trust = scenario.trust;
  const Range time = Range::around(prediction.step_seconds, trust.time_error);
  const Range memory = Range::around(in_gib(prediction.overall.memory.total), trust.memory_error);
  append(record, {{"device_memory_gib", in_gib(capacity)},
                  {"fits", prediction.fits},
                  {"evidence", text_of(trust.evidence)},
                  {"step_time_low_s", time.low},
                  {"step_time_high_s", time.high},
                  {"peak_memory_low_gib", memory.low},
                  {"peak_memory_high_gib", memory.high},
                  {"results_version", results_version}});
  if (const std::optional<Inventory> parts = cluster_parts(scenario))
    append(record, {{"switches", parts->switches}, {"cables", parts->cables}});
  append(record, straggler_fields(prediction));
  if (const auto run = plan_training_run(scenario, prediction.mean_step_seconds()))
    append(record, training_run_fields(*run));
  append(record,
         {{"warnings", prediction.warnings}, {"caveats", caveats_of(scenario, prediction)}});
  append(record,
         {{"stage_split", settings.text("parallel.stage_split")},
          {"chunk_layers", fmt::format("{}", fmt::join(prediction.step.chunk_layers, " "))}});
  return record;
}

std::vector<Table> run_tables(const Prediction& prediction) {
  Table stages{"stages"};
  for (int stage = 0; stage < length(prediction.stages); ++stage) {
    stages.rows.push_back({{"stage", stage},
                           {"layers", prediction.step.layers_on(stage)},
                           {"parameters", prediction.step.parameters_on(stage)}});
    append(stages.rows.back(), usage_fields(prediction.stages[stage]));
  }
  return {stages, collectives_table(prediction.step.program)};
}

std::vector<Table> explanation_tables(const Explanation& explanation) {
  Table path{"critical_path"};
  for (const auto& [work, axis, time] : explanation.critical_path)
    path.rows.push_back({{"work", work}, {"axis", axis}, {"time_s", in_seconds(time)}});
  Table tensors{"peak_tensors"};
  for (const auto& [name, bytes] : explanation.peak_tensors)
    tensors.rows.push_back({{"name", name}, {"size_gib", in_gib(bytes)}});
  Table doublings{"doublings"};
  for (const auto& [resource, time] : explanation.doublings)
    doublings.rows.push_back({{"resource", resource}, {"step_time_s", in_seconds(time)}});
  return {path, tensors, doublings};
}

void write_devices_csv(std::ostream& out, const Scenario& scenario, const Prediction& prediction) {
  std::vector<std::string> by_class;
  by_class.reserve(prediction.classes.size());
  for (const Usage& usage : prediction.classes) by_class.push_back(csv_row(usage_fields(usage)));

  const Mesh& mesh = prediction.step.program.mesh;
  const std::array axes{mesh.axis("dp"), mesh.axis("tp"), mesh.axis("pp"), mesh.axis("sp")};
  const Fabric& fabric = scenario.interconnect.fabric;
  out << "rank,domain,device,dp,tp,pp,sp," << csv_header(usage_fields({})) << '\n';
  for (Rank rank = 0; rank < mesh.ranks(); ++rank) {
    out << rank << ',' << fabric.device_of(rank) / fabric.domain_size << ','
        << fabric.device_of(rank) << ',';
    for (const Axis axis : axes) out << mesh.coordinate(rank, axis) << ',';
    out << by_class[prediction.outcome.folding.class_of(rank)] << '\n';
  }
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
