// From a config to a prediction. docs/reference/performance.md has the figures.

#include <benchmark/benchmark.h>

#include "peak_memory.h"
#include "scenario/config/presets.h"
#include "scenario/stragglers.h"

namespace stepcast {
namespace {

void measure(benchmark::State& state, const std::string& example,
             const std::vector<std::string>& overrides, const EngineOptions& options = {}) {
  Outcome outcome;
  for ([[maybe_unused]] const auto iteration : state) {
    const Scenario scenario = read_scenario(load_settings(example, overrides));
    Prediction prediction = simulate(scenario, options);
    add_stragglers(scenario, prediction);
    outcome = std::move(prediction.outcome);
  }
  state.counters["classes"] = length(outcome.classes);
  state.counters["events"] = static_cast<double>(outcome.events);
  state.counters["event_rate"] = {static_cast<double>(outcome.events),
                                  benchmark::Counter::kIsIterationInvariantRate};
  state.counters["peak_MB"] = peak_megabytes();
}

/// tp 8, pp 16 and 8,192 tokens, with 16 micro-batches on each pipeline whatever the size.
void measure_405b(benchmark::State& state, const std::string& change) {
  const std::int64_t devices = state.range(0);
  measure(state, "llama3-405b",
          {"parallel.sp=1", change, "cluster.devices=" + std::to_string(devices),
           "training.global_batch=" + std::to_string(devices / 8)});
}

void llama3_405b(benchmark::State& state) { measure_405b(state, "cluster=dgx-h100"); }
void llama3_405b_in_racks(benchmark::State& state) { measure_405b(state, "cluster=gb200-nvl72"); }
void llama3_405b_oversubscribed(benchmark::State& state) {
  measure_405b(state, "cluster.scale_out={oversubscription: 4, radix: 128}");
}
void llama3_405b_one_slow_device(benchmark::State& state) {
  measure_405b(state, "cluster.degraded=[{devices: [5000], compute: 0.8}]");
}

/// On a full fat tree, with a sequence for each device.
void measure_ecmp(benchmark::State& state, const std::string& example) {
  const std::string devices = std::to_string(state.range(0));
  measure(state, example,
          {"cluster.devices=" + devices, "training.global_batch=" + devices,
           "cluster.scale_out.topology=fat-tree", "simulation.network=flow",
           "simulation.routing=ecmp"});
}

void llama3_70b_ecmp(benchmark::State& state) { measure_ecmp(state, "llama3-70b"); }
void mixtral_ecmp(benchmark::State& state) { measure_ecmp(state, "mixtral-8x7b"); }

void llama3_70b(benchmark::State& state) {
  measure(state, "llama3-70b", {}, {.fold = state.range(0) == 1, .reuse = state.range(1) == 1});
}

void llama3_70b_jitter(benchmark::State& state) {
  measure(state, "llama3-70b", {"simulation.jitter=0.02"});
}

void llama3_70b_layers(benchmark::State& state) {
  measure(state, "llama3-70b", {"model.layers=" + std::to_string(state.range(0))});
}

void deepseek_v3(benchmark::State& state) { measure(state, "deepseek-v3", {}); }

/// The example of each model preset.
const bool has_model_examples = [] {
  for (const std::string& name : preset_names("models")) {
    if (!find_preset("examples", name)) continue;
    benchmark::RegisterBenchmark(("example/" + name).c_str(), [=](benchmark::State& state) {
      measure(state, name, {});
    })->Unit(benchmark::kMillisecond);
  }
  return true;
}();

BENCHMARK(llama3_405b)->Arg(16'384)->Arg(163'840)->Arg(1'048'576)->Unit(benchmark::kMillisecond);
BENCHMARK(llama3_70b)
    ->ArgNames({"fold", "reuse"})
    ->Args({1, 1})
    ->Args({1, 0})
    ->Args({0, 0})
    ->Unit(benchmark::kMillisecond);
BENCHMARK(llama3_70b_jitter)->Unit(benchmark::kMillisecond);
BENCHMARK(llama3_70b_layers)->Arg(800)->Arg(8000)->Unit(benchmark::kMillisecond);
BENCHMARK(deepseek_v3)->Unit(benchmark::kMillisecond);
BENCHMARK(llama3_405b_in_racks)->Arg(16'384)->Arg(163'840)->Unit(benchmark::kMillisecond);
BENCHMARK(llama3_405b_oversubscribed)->Arg(16'384)->Arg(163'840)->Unit(benchmark::kMillisecond);
BENCHMARK(llama3_405b_one_slow_device)->Arg(16'384)->Arg(163'840)->Unit(benchmark::kMillisecond);
BENCHMARK(mixtral_ecmp)->Arg(256)->Arg(2560)->Unit(benchmark::kMillisecond);
BENCHMARK(llama3_70b_ecmp)->Arg(1024)->Arg(2048)->Arg(10'240)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace stepcast
