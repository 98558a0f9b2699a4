#include <fmt/format.h>

#include <algorithm>

#include "core/quantity.h"
#include "results/fields.h"
#include "tools/partition/report/results.h"

namespace stepcast {
namespace {

/// Loads are in milliseconds, as in dnn-partitioning.
double in_milliseconds(Duration time) { return static_cast<double>(time.count()) / 1e9; }

Record evaluation_fields(const partition::Evaluation& evaluation) {
  return {{"step_time_s", in_seconds(evaluation.step_time)},
          {"peak_memory_gib", in_gib(evaluation.memory)},
          {"fits", evaluation.fits}};
}

std::vector<Table> tables_of(const PartitionResults& results) {
  const partition::Partition& found = results.found;
  const Schedule& schedule = found.prediction.step.schedule;
  const std::vector<int> operators = results.stage_operators();
  std::vector<Duration> loads(operators.size());
  for (int chunk = 0; chunk < length(found.best.loads); ++chunk)
    loads[schedule.stage_of_chunk[chunk]] += found.best.loads[chunk];

  Table stages{"stages"};
  for (int stage = 0; stage < length(operators); ++stage) {
    stages.rows.push_back(join_records({{{"stage", stage},
                                         {"operators", operators[stage]},
                                         {"load", in_milliseconds(loads[stage])}},
                                        usage_fields(found.prediction.stages[stage])}));
  }
  Table methods{"methods"};
  for (const auto& [method, load, evaluation] : found.best.candidates) {
    methods.rows.push_back(
        join_records({{enum_field("method", method), {"max_load", in_milliseconds(load)}},
                      evaluation_fields(evaluation)}));
  }
  Table sizes{"sizes"};
  for (const auto& [size, evaluation] : found.sizes) {
    sizes.rows.push_back(join_records({{{"stage_count", size.stages}, {"replicas", size.replicas}},
                                       evaluation_fields(evaluation)}));
  }
  Table assignment{.name = "assignment", .output = Table::Output::json_object};
  const std::vector<ProfiledOp>& ops = results.problem.profile.graph.ops;
  for (int op = 0; op < length(ops); ++op)
    assignment.rows.push_back({{"node_id", ops[op].id}, {"stage_id", results.plan().chunk_of[op]}});
  return {stages, {"placement", placement_records(results)},        methods,
          sizes,  collectives_table(found.prediction.step.program), assignment};
}

}  // namespace

std::vector<std::vector<int>> PartitionResults::stage_devices() const {
  std::vector<std::vector<int>> devices(plan().size.stages);
  for (Rank rank = 0; rank < plan().size.ranks(); ++rank)
    devices[rank / plan().size.replicas].push_back(plan().devices[rank]);
  return devices;
}

std::vector<int> PartitionResults::stage_operators() const {
  std::vector<int> counts(plan().size.stages);
  for (const int chunk : plan().chunk_of)
    ++counts[found.prediction.step.schedule.stage_of_chunk[chunk]];
  return counts;
}

std::string PartitionResults::subject() const {
  return fmt::format(
      "{}: {} x {}, {}", problem.profile.name, counted(plan().size.stages, "stage", "stages"),
      counted(plan().size.replicas, "replica", "replicas"), name_of(problem.schedule));
}

Record partition_record(const PartitionResults& results) {
  const auto& [problem, found] = results;
  const Prediction& prediction = found.prediction;
  const PipelineSize& size = results.plan().size;
  return join_records({{{"name", problem.profile.name},
                        enum_field("objective", problem.objective),
                        enum_field("input_format", problem.profile.format)},
                       status_fields(prediction.fits, problem.memory, prediction),
                       {{"operators", length(problem.profile.graph.ops)},
                        {"devices", size.ranks()},
                        {"stage_count", size.stages},
                        {"replicas", size.replicas},
                        {"virtual_stages", problem.chunks_per_stage},
                        {"micro_batches", size.micro_batches},
                        enum_field("schedule", problem.schedule),
                        enum_field("recompute", problem.recompute),
                        {"overlap", problem.overlaps},
                        enum_field("method", found.best.method),
                        {"exact", found.best.is_exact},
                        {"max_load", in_milliseconds(std::ranges::max(found.best.loads))},
                        {"max_load_exact", found.best.is_load_exact},
                        enum_field("mapping", found.mapping),
                        {"mapping_exact", found.best.is_mapping_exact},
                        {"step_time_s", prediction.step_seconds},
                        {"consecutive_step_time_s", in_seconds(found.consecutive_time)},
                        {"p2p_step_time_s", in_seconds(found.p2p_time)}},
                       step_fields(prediction),
                       peak_fields(prediction.overall.memory),
                       {{"device_memory_gib", in_gib(problem.memory)},
                        {"fits", prediction.fits},
                        {"results_version", results_version}}});
}

std::vector<Record> placement_records(const PartitionResults& results) {
  const PipelinePlan& plan = results.plan();
  std::vector<Record> rows;
  rows.reserve(plan.devices.size());
  for (Rank rank = 0; rank < plan.size.ranks(); ++rank) {
    rows.push_back({{"rank", rank},
                    {"device", plan.devices[rank]},
                    {"stage", rank / plan.size.replicas},
                    {"replica", rank % plan.size.replicas}});
  }
  return rows;
}

Report partition_report(const PartitionResults& results) {
  return {.fields = partition_record(results),
          .tables = tables_of(results),
          .text = {partition_text(results)},
          .warnings = results.found.warnings};
}

}  // namespace stepcast
