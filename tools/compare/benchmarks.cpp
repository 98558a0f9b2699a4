#include "tools/compare/benchmarks.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <ostream>

#include "core/files.h"
#include "core/lists.h"
#include "scenario/config/presets.h"
#include "tools/frameworks/emit.h"

namespace stepcast {
namespace {

namespace fs = std::filesystem;

/// `calibrate` narrows a range only from so many runs on.
constexpr int wanted_benchmarks = 5;
/// Beyond a rack, a domain is too large to borrow two of.
constexpr int largest_rack = 72;

struct BenchmarkShape {
  int layers = 1;
  int pp = 1;
  int dp = 1;
  int seq_len = 1;
  int micro_batches = 1;

  bool operator==(const BenchmarkShape&) const = default;
};

bool describes_one_step(const std::string& key) {
  constexpr std::array others{"name",
                              "training.tokens",
                              "training.deadline",
                              "training.budget",
                              "training.batch_tolerance",
                              "training.recompute_layers",
                              "cluster.lifetime",
                              "cluster.unused_devices",
                              "parallel.stage_split",
                              "parallel.virtual_stages",
                              "parallel.schedule",
                              "parallel.zero_group"};
  return !contains(others, key) && !key.starts_with("purchase.") &&
         key.find("price_") == std::string::npos;
}

Settings::Map keys_of(const PlannedJob& planned, const BenchmarkShape& shape) {
  const Job& job = planned.layout.scenario.job;
  Settings::Map keys = planned.job->written;
  for (auto& [key, setting] : keys) {
    // The files go to another folder.
    const bool is_base = key.ends_with(".base");
    const bool may_be_path =
        is_base || key == "training.documents" ||
        (find_key(key) != nullptr && find_key(key)->type.kind == ValueType::Kind::path);
    if (may_be_path && path_exists(setting.path())) setting.text = setting.absolute_path();
  }
  for (const auto& [key, value] : planned.layout.changes)
    keys[key] = {.text = value, .from_user = true};
  std::erase_if(keys, [](const auto& entry) { return !describes_one_step(entry.first); });
  const auto set = [&](const char* key, int value) {
    keys[key] = {.text = std::to_string(value), .from_user = true};
  };
  if (shape.layers != job.model.layers) {
    set("model.layers", shape.layers);
    if (planned.layout.scenario.settings.count_or("model.dense_layers", 0) > 0)
      set("model.dense_layers", 0);
  }
  set("parallel.pp", shape.pp);
  set("parallel.dp", shape.dp);
  set("cluster.devices", shape.dp * shape.pp * job.layout.tp * job.layout.sp);
  set("training.seq_len", shape.seq_len);
  set("training.global_batch", shape.micro_batches * shape.dp * job.training.micro_batch);
  return keys;
}

bool can_be_launched(const Scenario& scenario, const Prediction& prediction) {
  const std::optional<std::string_view> framework = framework_to_emit(scenario.settings);
  try {
    std::vector<std::string> warnings;
    return framework &&
           !emit_command(*framework, scenario, prediction.step.chunk_layers, warnings).empty();
  } catch (const InputError&) {
    return false;
  }
}

std::optional<Benchmark> benchmark_of(const PlannedJob& planned, const BenchmarkShape& shape) {
  try {
    Benchmark benchmark{keys_of(planned, shape)};
    const Scenario scenario = read_scenario(resolve_settings("benchmark", benchmark.keys));
    const Prediction prediction = simulate(scenario);
    if (prediction.overall.memory.total > usable_memory(scenario)) return std::nullopt;
    if (!can_be_launched(scenario, prediction) &&
        can_be_launched(planned.layout.scenario, planned.layout.prediction))
      return std::nullopt;
    benchmark.devices = scenario.job.layout.mesh().ranks();
    benchmark.step_seconds = prediction.step_seconds;
    return benchmark;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// One stage on two domains, with as many of its layers as fit. If the model can't be cut, the
/// whole job.
BenchmarkShape smallest_shape(const PlannedJob& planned) {
  const Scenario& scenario = planned.layout.scenario;
  const Job& job = scenario.job;
  const Layout& layout = job.layout;
  const int domain = scenario.interconnect.fabric.domain_size;
  const int devices = domain > largest_rack ? 32 : 2 * domain;
  const int replica = layout.tp * layout.sp;
  int dp = std::max(1, layout.ep * std::max(1, layout.expert_tp) / replica);
  while (dp * replica < devices && 2 * dp <= layout.dp * layout.pp) dp *= 2;
  BenchmarkShape shape{0, 1, dp, job.training.seq_len, 8};
  for (shape.layers = std::max(2, job.model.layers / layout.pp); shape.layers > 0;
       shape.layers = shape.layers * 2 / 3) {
    if (benchmark_of(planned, shape)) return shape;
  }
  return {job.model.layers, layout.pp, layout.dp, job.training.seq_len, 2 * layout.pp};
}

std::string benchmark_yaml(const Benchmark& benchmark) {
  YAML::Emitter yaml;
  yaml << YAML::Comment("A benchmark run. `stepcast run --emit` gives its launch command.")
       << YAML::BeginMap;
  for (const auto& [key, setting] : benchmark.keys) yaml << key << setting.text;
  yaml << YAML::EndMap;
  return std::string(yaml.c_str()) + '\n';
}

}  // namespace

std::vector<Benchmark> benchmarks_for(const ClusterOption& option) {
  const PlannedJob& planned = option.longest_job();
  const BenchmarkShape start = smallest_shape(planned);
  const auto with = [&](int BenchmarkShape::* part, int times, int over) {
    BenchmarkShape shape = start;
    shape.*part = std::max(1, shape.*part * times / over);
    return shape;
  };
  // Each shifts the balance between matmuls, attention, the host and the network.
  std::vector<BenchmarkShape> seen;
  std::vector<Benchmark> all;
  for (const BenchmarkShape& shape :
       {start, with(&BenchmarkShape::micro_batches, 1, 4), with(&BenchmarkShape::seq_len, 1, 2),
        with(&BenchmarkShape::layers, 1, 2), with(&BenchmarkShape::dp, 2, 1),
        with(&BenchmarkShape::micro_batches, 2, 1), with(&BenchmarkShape::seq_len, 1, 4),
        with(&BenchmarkShape::micro_batches, 1, 2)}) {
    if (length(all) == wanted_benchmarks || contains(seen, shape)) continue;
    seen.push_back(shape);
    std::optional<Benchmark> benchmark = benchmark_of(planned, shape);
    if (benchmark && benchmark->devices <= option.devices) all.push_back(std::move(*benchmark));
  }
  return all;
}

std::vector<fs::path> write_benchmarks(const fs::path& stem,
                                       const std::vector<Benchmark>& benchmarks,
                                       std::vector<std::string>& warnings) {
  OutputFiles files;
  const auto add = [&](const std::string& ending, const std::string& text) {
    const fs::path path = stem.string() + ending;
    if (!path_exists(path)) return files.add(path, [text](std::ostream& out) { out << text; });
    if (read_file(path, 16_MiB) != text)
      warnings.push_back(path.string() + " is kept as it was. Remove it to get today's.");
  };
  std::vector<Record> rows;
  for (const Benchmark& benchmark : benchmarks) {
    const std::string number = fmt::format("-{}", rows.size() + 1);
    add(number + ".yaml", benchmark_yaml(benchmark));
    Record& row = rows.emplace_back(
        Record{{"id", stem.filename().string() + number}, {"measured.step_time_s", ""}});
    for (const auto& [key, setting] : benchmark.keys) row.push_back({key, setting.text});
  }
  add(".csv", to_csv(rows));
  return files.commit();
}

}  // namespace stepcast
