// From a config to a prediction. docs/performance.md has the targets and the current figures.

#include <benchmark/benchmark.h>

#include "peak_memory.h"
#include "scenario/simulate.h"

namespace stepcast {
namespace {

void measure(benchmark::State& state, const std::string& example,
             const std::vector<std::string>& overrides, const EngineOptions& options = {}) {
  Outcome outcome;
  for ([[maybe_unused]] const auto iteration : state) {
    outcome = simulate(read_scenario(load_settings(example, overrides)), options).outcome;
  }
  state.counters["classes"] = length(outcome.classes);
  state.counters["events"] = static_cast<double>(outcome.events);
  state.counters["peak_MB"] = peak_megabytes();
}

/// tp 8, pp 16 and 8,192 tokens, with 16 micro-batches on each pipeline whatever the size.
void measure_405b(benchmark::State& state, const std::string& cluster) {
  const std::int64_t devices = state.range(0);
  measure(state, "llama3-405b",
          {"parallel.sp=1", "cluster=" + cluster, "cluster.devices=" + std::to_string(devices),
           "training.global_batch=" + std::to_string(devices / 8)});
}

void llama3_405b(benchmark::State& state) { measure_405b(state, "dgx-h100"); }

/// Stages straddle racks of 72, so the classes have to be found rank by rank.
void llama3_405b_straddling(benchmark::State& state) { measure_405b(state, "gb200-nvl72"); }

void llama3_70b(benchmark::State& state) {
  measure(state, "llama3-70b", {}, {.fold = state.range(0) == 1, .reuse = state.range(1) == 1});
}

void deepseek_v3(benchmark::State& state) { measure(state, "deepseek-v3", {}); }

BENCHMARK(llama3_405b)->Arg(16'384)->Arg(163'840)->Arg(1'048'576)->Unit(benchmark::kMillisecond);
BENCHMARK(llama3_70b)
    ->ArgNames({"fold", "reuse"})
    ->Args({1, 1})
    ->Args({1, 0})
    ->Args({0, 0})
    ->Unit(benchmark::kMillisecond);
BENCHMARK(deepseek_v3)->Unit(benchmark::kMillisecond);
BENCHMARK(llama3_405b_straddling)->Arg(16'384)->Arg(163'840)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace stepcast
