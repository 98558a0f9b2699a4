#include "fuzz/parsers.h"

#include <cmath>
#include <fstream>
#include <sstream>

#include "core/csv_table.h"
#include "core/files.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "formats/hugging_face.h"
#include "formats/megatron_patterns.h"
#include "formats/plan_file.h"
#include "results/html/html.h"
#include "results/plots/gnuplot.h"
#include "results/studies/journal.h"
#include "results/studies/presentation.h"
#include "scenario/cluster/link_files.h"
#include "scenario/cluster/ns3_topology.h"
#include "scenario/config/combinations.h"
#include "scenario/config/document.h"
#include "scenario/config/read_documents.h"
#include "scenario/config/schema.h"
#include "scenario/config/study.h"
#include "scenario/graphs.h"
#include "scenario/hardware.h"
#include "scenario/simulate.h"
#include "tools/calibrate/measured/bench.h"
#include "tools/calibrate/measured/measurements.h"
#include "tools/calibrate/measured/nccl_tests.h"
#include "tools/diagnose/report.h"
#include "tools/frameworks/import_file.h"
#include "tools/frameworks/megatron/log.h"
#include "tools/frameworks/megatron/log_figures.h"
#include "tools/frameworks/megatron/to_config.h"
#include "tools/partition/report/results.h"
#include "tools/sweep/sweep.h"
#include "tools/traces/astra.h"
#include "tools/traces/chakra/find_files.h"
#include "tools/traces/chakra/groups.h"
#include "tools/traces/chakra/to_program.h"
#include "tools/traces/kineto/replay.h"
#include "tools/traces/replay.h"
#include "tools/traces/stg/flags.h"
#include "web/keys.h"
#include "workload/pipeline/schedule_text.h"
#include "workload/plan/notation.h"
#include "workload/sheets/extent.h"

namespace stepcast::test {
namespace {

using Text = const std::string&;

namespace fs = std::filesystem;

std::string fixture(const char* name) {
  return std::string(STEPCAST_SOURCE_DIR "/tests/fixtures/") + name;
}

std::string saved(Text bytes, const char* name = "input") {
  fs::remove(name);  // Some file systems wait for the disk when a file is overwritten.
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

/// The small languages inside values, a line for each.
void parse_values(Text bytes) {
  static const Notation notation(Mesh({{"tp", 2}, {"dp", 4}}), {"dp", "tp"});
  static const Symbols symbols{{"Seq", {"Seq", 256}}, {"tp", {.powers = {0, 0, 1, 0}}}};
  static const std::vector<std::function<void(Text)>> languages{
      parse_count,
      parse_bytes,
      parse_bandwidth,
      parse_duration,
      parse_flop_rate,
      parse_period,
      parse_power,
      parse_ratio,
      [](Text line) { std::ignore = notation.placements(line, 2); },
      [](Text line) { evaluate_list(line, symbols); },
      megatron::read_layer_pattern,
      megatron::read_pipeline_layout};
  std::string_view rest = bytes;
  for (const auto& parse : languages) {
    const std::string line(take_line(rest));
    if (!line.empty()) attempt([&] { parse(line); });
  }
  chakra::default_group_file(bytes);
}

/// A `--set` on each line, for the values that have a syntax of their own.
void parse_overrides(Text bytes) {
  static const Settings job = load_settings(fixture("inputs-v1/job.yaml"));
  Settings::Map values = job.values();
  for (const std::string& line : split(bytes, "\n")) apply_override(values, line);
  read_scenario(resolve_settings("input", std::move(values)));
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
  with_extras.uses_attributes = true;
  attempt([&] { return chakra::read_program({file, file}, with_extras, {}); });
  chakra::read_program({file, file}, pair, {});
}

/// One rank's trace through the engine, which shows what the readers let pass.
void replay_trace(Text bytes) {
  const std::string file = saved(bytes);
  chakra::read_program({file}, {.dimensions = {1}, .is_single_rank = true, .is_cluster = true}, {});
  try {
    replay({.prefix = file, .overrides = {"cluster=dgx-h100"}});
  } catch (const SimulationError&) {
    return;  // A deadlock, which is an answer.
  }
}

void parse_sheet(Text bytes) {
  std::vector<std::string> warnings;
  sheet_graph(saved(bytes, "input.csv"), {}, warnings);
}

/// With the job that the sample was made for, so that its strategies are read too.
void parse_plan(Text bytes) {
  read_plan_file(saved(bytes, "plan.json"));
  read_scenario(load_settings(fixture("plan-v1/config.yaml"), {"parallel.plan=plan.json"}));
}

/// From the request to the files of `--out`.
void plan_partition(const PartitionInput& request) {
  PartitionResults results{read_partition_problem(request)};
  constexpr int max_devices = 16;  // More are only slower.
  if (results.problem.devices > max_devices) return;
  results.found = partition::partition_graph(
      results.problem, {.mapping = partition::MappingKind::consecutive, .jobs = 1});
  write_report(partition_report(results), Format::json, [](const std::string&) {});
  OutputFiles never_committed;
  add_partition_folder(never_committed, "plan", results);
}

/// Most inputs end at `read`, which is far quicker than resolving the settings.
void parse_profile(const std::string& path,
                   Profile (*read)(const fs::path&, const ProfileOptions&)) {
  const int operators = length(read(path, {.bandwidth = 1_GBps}).graph.ops);
  plan_partition({.graph = path, .stages = std::min(2, operators), .replicas = 2});
  plan_partition({.graph = path, .objective = CutObjective::max_load});
}

/// The input takes the place of one of the three files.
void parse_parmesan(Text bytes) {
  const auto has = [&](const char* word) { return bytes.find(word) != std::string::npos; };
  static const std::string nodes = read_file(fixture("profiles/net_nodes.csv"), 1_MiB);
  static const std::string edges = read_file(fixture("profiles/net_edges.csv"), 1_MiB);
  saved(has("link") ? bytes : edges, "net_edges.csv");
  saved(bytes, "net_rawid_dict.txt");
  parse_profile(saved(has("link") || has("model.") ? nodes : bytes, "net_nodes.csv"),
                read_parmesan);
}

void parse_partition_overrides(Text bytes) {
  plan_partition(
      {.graph = fixture("profiles/net_nodes.csv"), .overrides = split(bytes, "\n"), .stages = 2});
}

void parse_kineto(Text bytes) {
  std::vector<std::string> warnings;
  const std::string path = saved(bytes);
  attempt([&] {
    return diagnosis_report(diagnose(kineto::read_profiles(path, warnings), nullptr, {}, warnings),
                            {})
        .page();
  });
  kineto::replay_profile(
      {.paths = {path}, .overrides = {"cluster.base=dgx-b200"}, .recorded_on = "dgx-h100"});
}

/// Runs and timings, as far as `validate` takes them before it simulates.
void parse_measurements(Text bytes) {
  static const Device device = read_device(load_settings(fixture("inputs-v1/job.yaml")));
  const Measurements all = read_measurements({saved(bytes)}, {});
  for (const MeasuredRun& run : all.runs) read_scenario(run.settings);
  for (const KernelMeasurement& timing : chosen_kernels(all, {})) bench_seconds(timing, device);
  chosen_collectives(all, {});
}

std::string images_of(const Figure& figure) {
  return svg_of(figure) + gnuplot_script(figure.drawing(), ImageFormat::png);
}

/// All that `plot` and `report` make of a table, short of running gnuplot.
void parse_results(Text bytes) {
  const ResultTable table(bytes);
  for (int kind = 0; kind < static_cast<int>(PlotKind::pipeline); ++kind)
    attempt([&] { return images_of(draw_table(table, {static_cast<PlotKind>(kind)})); });
  suitable_plots(table);
  if (table.kind() == ResultTable::Kind::validation) return;
  attempt([&] { return recommendation(table); });
  attempt([&] { return assumptions_section(table, std::nullopt); });
  const std::vector<Column> columns = metric_columns(table);
  for (const ResultRow& row : table.rows()) {
    std::string shown = table.layout(row) + remark_on(table, row);
    for (const Column& column : columns) shown += column.shown(row);
  }
}

/// The rows are then resumed as those of a sweep whose own two are invalid, and so take no time.
void parse_journal(Text bytes) {
  static const Study study(fixture("inputs-v1/study.yaml"), {"parallel.tp=3"});
  static const std::string fingerprint = sweep_fingerprint(study);
  const Journal given(saved(bytes), "sweep");
  fs::remove_all("swept");
  {
    Journal journal("swept/sweep.journal", "sweep");
    journal.restart(fingerprint);
    for (const auto& [index, line] : given.earlier_rows()) journal.add(index, line);
  }
  run_sweep([] { return study; }, {.folder = "swept", .jobs = 1});
}

/// Those with a range, unless they make more work and not just larger numbers.
std::vector<const Key*> keys_of_sizes() {
  std::vector<const Key*> keys;
  for (const Key& key : config_keys()) {
    const bool makes_work = key.name == "model.layers" || key.name == "cluster.devices" ||
                            key.name == "training.global_batch" ||
                            key.name.starts_with("parallel.") ||
                            key.name.starts_with("simulation.");
    if (!key.type.min.empty() && !makes_work) keys.push_back(&key);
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
    const std::string end(choice % 2 == 0 ? key.type.min : key.type.max);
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
      {"paste",
       {[](Text bytes) {
          if (web::is_own_config(bytes))
            web::config_text(web::job_of_config({"input", bytes}).keys);
        },
        {"inputs-v1/job.yaml", "inputs-v1/study.yaml"}}},
      {"kineto", {parse_kineto, {"samples/kineto.json"}}},
      {"ns-3",
       {[](Text bytes) { read_ns3_topology(std::string(bytes), "input"); }, {"samples/ns3.txt"}}},
      {"values", {parse_values, {"samples/values.txt"}}},
      {"config",
       {[](Text bytes) { read_scenario(load_settings(saved(bytes))); },
        {"inputs-v1/job.yaml", "inputs-v1/job.json", "results-v1/config.yaml"}}},
      {"overrides", {parse_overrides, {"samples/overrides.txt"}}},
      {"runs", {parse_measurements, {"inputs-v1/runs.csv"}}},
      {"timings",
       {parse_measurements,
        {"inputs-v1/matmuls.csv", "inputs-v1/attention.csv", "inputs-v1/collectives.csv",
         "samples/elementwise.csv"}}},
      {"results",
       {parse_results,
        {"results-v1/results.csv", "results-v1/validation.csv", "samples/sweep.csv",
         "samples/search.csv", "samples/comparison.csv"}}},
      {"link-results",
       {[](Text bytes) { std::ignore = images_of(link_chart({bytes, "input", {"utilisation"}})); },
        {"samples/busy_links.csv"}}},
      {"documents",
       {[](const std::string& bytes) { parse_document_table(bytes, "input"); },
        {"samples/lengths.csv"}}},
      {"journal", {parse_journal, {"samples/journal.txt"}}},
      {"parmesan",
       {parse_parmesan,
        {"profiles/net_nodes.csv", "profiles/net_edges.csv", "profiles/net_rawid_dict.txt"}}},
      {"pipedream",
       {[](Text bytes) { parse_profile(saved(bytes, "graph.txt"), read_pipedream); },
        {"profiles/graph.txt"}}},
      {"dnn-partitioning",
       {[](Text bytes) { parse_profile(saved(bytes, "graph.json"), read_dnn_partitioning); },
        {"profiles/graph.json"}}},
      {"partition-overrides", {parse_partition_overrides, {"samples/partition_overrides.txt"}}},
      {"replay", {replay_trace, {"samples/own-trace.et", "samples/recording.et"}}},
      {"sizes", {simulate_sizes, {"samples/sizes.txt"}}},
      {"study", {[](Text bytes) { Study(saved(bytes), {}); }, {"inputs-v1/study.yaml"}}},
      {"hugging-face",
       {[](Text bytes) { read_imported(read_hugging_face(plain_text(bytes), "input")); },
        {"samples/llama.json", "samples/experts.json"}}},
      {"script",
       {[](Text bytes) { read_imported(import_file(saved(bytes))); }, {"samples/script.txt"}}},
      {"log", {parse_log, {"samples/log.txt"}}},
      {"nccl-tests",
       {[](Text bytes) { read_nccl_tests(plain_text(bytes), "input"); },
        {"samples/all_reduce.txt"}}},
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
       {parse_trace,
        {"samples/trace.json", "samples/trace-v4.et", "samples/trace-v1.et", "samples/recording.et",
         "samples/recording.et.gz"}}},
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
