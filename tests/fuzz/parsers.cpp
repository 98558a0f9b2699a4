#include "fuzz/parsers.h"

#include <cmath>
#include <fstream>

#include "core/csv_table.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "formats/astra.h"
#include "formats/chakra/to_program.h"
#include "formats/chakra/trace_file.h"
#include "formats/hugging_face.h"
#include "formats/megatron/log.h"
#include "formats/megatron/log_figures.h"
#include "formats/megatron/patterns.h"
#include "formats/megatron/to_config.h"
#include "formats/nccl_tests.h"
#include "formats/plan_file.h"
#include "formats/stg_flags.h"
#include "scenario/cluster/link_files.h"
#include "scenario/config/document.h"
#include "scenario/config/schema.h"
#include "scenario/config/study.h"
#include "scenario/graphs.h"
#include "scenario/simulate.h"
#include "workload/pipeline/schedule_text.h"
#include "workload/plan/notation.h"
#include "workload/sheets/extent.h"

namespace stepcast::test {
namespace {

using Text = const std::string&;

std::string saved(Text bytes, const char* name = "input") {
  std::ofstream(name, std::ios::binary) << bytes;
  return name;
}

/// For one of several readings of the same input, so that the others are tried too.
template <class Action>
void attempt(Action action) {
  try {
    action();
  } catch (const InputError&) {
    return;
  }
}

void parse_table(Text bytes) {
  const CsvTable table(bytes, "input", {"time_us", "id", "status", "from", "rank"});
  for (const CsvTable::Row& row : table.rows()) {
    for (const std::string& column : table.columns()) {
      if (row.has(column)) attempt([&] { return row.count(column); });
    }
  }
}

/// The small languages inside values. Each line goes to all of them.
void parse_values(Text bytes) {
  const Notation notation(Mesh({{"tp", 2}, {"dp", 4}}), {"dp", "tp"});
  const Symbols symbols{{"Seq", {"Seq", 256}}, {"tp", {.powers = {0, 0, 1, 0}}}};
  for (const std::string& line : lines_of(bytes)) {
    attempt([&] { return parse_count(line); });
    attempt([&] { return parse_bytes(line); });
    attempt([&] { return parse_bandwidth(line); });
    attempt([&] { return parse_duration(line); });
    attempt([&] { return parse_flop_rate(line); });
    attempt([&] { return parse_period(line); });
    attempt([&] { return parse_power(line); });
    attempt([&] { return parse_ratio(line); });
    attempt([&] { return notation.placements(line, 2); });
    attempt([&] { return evaluate_list(line, symbols); });
    megatron::read_layer_pattern(line);
    megatron::read_pipeline_layout(line);
  }
}

/// A flag and its value on each line.
void parse_stg_flags(Text bytes) {
  stg::Flags flags;
  for (const std::string& line : lines_of(bytes)) {
    const std::string name = line.substr(0, line.find(' '));
    if (std::ranges::count(stg::model_flags(), name, &stg::Flag::name) > 0)
      flags[name] = trimmed(line.substr(name.size()));
  }
  std::vector<std::string> warnings;
  read_imported(stg::to_config(flags, warnings));
}

void parse_log(Text bytes) {
  const std::string text = plain_text(bytes);
  read_imported(megatron::to_config(megatron::read_log(text, "input")));
  megatron::read_log_figures(text, "input", 16);
}

void parse_trace(Text bytes) {
  const std::string file = saved(bytes);
  const chakra::World pair{.ranks = 2, .dimensions = {2}, .groups = {{1, {0, 1}}, {2, {0, 1}}}};
  chakra::World with_extras = pair;
  with_extras.uses_extras = true;
  attempt([&] { return chakra::read_program({file, file}, with_extras, {}); });
  chakra::read_program({file, file}, pair, {});
}

void parse_sheet(Text bytes) {
  std::vector<std::string> warnings;
  sheet_graph(saved(bytes, "input.csv"), {}, warnings);
}

/// With the job that the sample was made for, so that its strategies are read too.
void parse_plan(Text bytes) {
  read_plan_file(saved(bytes, "plan.json"));
  read_scenario(load_settings(STEPCAST_SOURCE_DIR "/tests/fixtures/plan-v1/config.yaml",
                              {"parallel.plan=plan.json"}));
}

/// Those with a range, unless they make more work and not just larger numbers.
std::vector<const Key*> keys_of_sizes() {
  std::vector<const Key*> keys;
  for (const Key& key : config_keys()) {
    const bool makes_work = key.name == "model.layers" || key.name == "cluster.devices" ||
                            key.name == "training.global_batch" ||
                            key.name.starts_with("parallel.") ||
                            key.name.starts_with("simulation.");
    if (!key.type.least.empty() && !makes_work) keys.push_back(&key);
  }
  return keys;
}

/// No parser, but a search for overflows: it simulates a job at absurd sizes and rates. The first
/// byte is the model. Each further pair is a key, and an end of its range or a power of two.
void simulate_sizes(Text bytes) {
  static const std::vector<const Key*> keys = keys_of_sizes();
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(bytes[at]); };
  constexpr std::array models{"llama3-8b", "gpt3-175b", "mixtral-8x7b", "deepseek-v3"};
  Settings::Map values;
  apply_override(values, std::string("model.base=") + models.at(byte(0) % models.size()));
  for (const char* fixed : {"model.layers=4", "cluster.base=dgx-h100", "cluster.devices=16",
                            "parallel={tp: 2, pp: 2}", "training={seq_len: 64, micro_batch: 1}"})
    apply_override(values, fixed);
  for (std::size_t at = 1; at + 1 < bytes.size(); at += 2) {
    const Key& key = *keys[byte(at) % keys.size()];
    const int choice = byte(at + 1) % 32;
    const bool is_power = key.type.kind == ValueType::Kind::count && choice < 28;
    const std::string end(choice % 2 == 0 ? key.type.least : key.type.most);
    apply_override(values,
                   std::string(key.name) + "=" + (is_power ? std::to_string(1 << choice) : end));
  }
  const std::int64_t batch = 8 * parse_count(values.at("training.micro_batch").text);
  apply_override(values, "training.global_batch=" + std::to_string(batch));
  const Prediction prediction = simulate(read_scenario(resolve_settings("input", values)));
  if (!(prediction.step_seconds > 0 && prediction.mfu > 0 && std::isfinite(prediction.mfu) &&
        prediction.overall.memory.total > Bytes()))
    throw std::logic_error("a result is not a positive number");
}

}  // namespace

const std::map<std::string, Parser>& parsers() {
  static const std::map<std::string, Parser> all{
      {"table",
       {parse_table,
        {"inputs-v1/runs.csv", "inputs-v1/matmuls.csv", "inputs-v1/links.csv",
         "results-v1/results.csv"}}},
      {"values", {parse_values, {"samples/values.txt"}}},
      {"config",
       {[](Text bytes) { read_scenario(load_settings(saved(bytes))); },
        {"inputs-v1/job.yaml", "inputs-v1/job.json", "results-v1/config.yaml"}}},
      {"sizes", {simulate_sizes, {"samples/sizes.txt"}}},
      {"study", {[](Text bytes) { Study(saved(bytes), {}); }, {"inputs-v1/study.yaml"}}},
      {"hugging-face",
       {[](Text bytes) { read_imported(read_hugging_face(plain_text(bytes), "input")); },
        {"samples/llama.json", "samples/experts.json"}}},
      {"script",
       {[](Text bytes) { read_imported(import_file(saved(bytes))); }, {"samples/script.txt"}}},
      {"log", {parse_log, {"samples/log.txt"}}},
      {"nccl-tests",
       {[](Text bytes) { read_nccl_tests(bytes, "input"); }, {"samples/all_reduce.txt"}}},
      {"stg-flags", {parse_stg_flags, {"samples/stg_flags.txt"}}},
      {"links",
       {[](Text bytes) { read_links(saved(bytes), 4); },
        {"inputs-v1/links.csv", "inputs-v1/matrix.csv"}}},
      {"placement",
       {[](Text bytes) { read_placement(saved(bytes), 4); }, {"inputs-v1/placement.csv"}}},
      {"schedule",
       {[](Text bytes) {
          const Schedule schedule = parse_schedule(bytes, "input");
          // A config compares this with its own before the check.
          if (schedule.micro_batches <= 64) check_schedule(schedule);
        },
        {"inputs-v1/schedule.csv"}}},
      {"sheet", {parse_sheet, {"inputs-v1/sheet.csv"}}},
      {"plan", {parse_plan, {"plan-v1/plan.json"}}},
      {"trace",
       {parse_trace, {"samples/trace.json", "samples/trace-v4.et", "samples/trace-v1.et"}}},
      {"groups",
       {[](Text bytes) { chakra::read_group_file(saved(bytes)); }, {"samples/groups.json"}}},
      {"astra-network",
       {[](Text bytes) { astra::read_network(saved(bytes)); }, {"samples/network.yml"}}},
      {"astra-system",
       {[](Text bytes) { astra::read_system(saved(bytes), 2); }, {"samples/system.json"}}},
      {"astra-memory",
       {[](Text bytes) { astra::read_remote_memory(saved(bytes)); }, {"samples/memory.json"}}}};
  return all;
}

}  // namespace stepcast::test
