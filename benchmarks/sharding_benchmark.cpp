// Automatic sharding, on all cores. docs/reference/performance.md has the figures.

#include <benchmark/benchmark.h>

#include "tools/shard/shard.h"

namespace stepcast {
namespace {

/// Llama 3 70B on 64 H100s, with `depth` times its layers and the devices' memory.
void shard_llama3_70b(benchmark::State& state) {
  const std::int64_t depth = state.range(0);
  Settings open = resolve_settings(
      "llama3-70b", {{"model.base", {"llama3-70b"}}, {"cluster.base", {"dgx-h100"}}});
  open.set("cluster.devices", "64");
  open.set("cluster.device.memory", std::to_string(80 * depth) + " GiB");
  open.set("model.layers", std::to_string(80 * depth));
  open.set("training.seq_len", "4096");
  open.set("training.global_batch", "128");
  sharding::ShardResult result;
  for ([[maybe_unused]] const auto iteration : state) result = sharding::find_plan(open, {});
  state.counters["meshes"] = length(result.meshes);
  state.counters["solver_s"] = result.solver_seconds;
  state.counters["time_against_baseline"] =
      in_seconds(result.best().time) / in_seconds(result.baseline->time);
}

BENCHMARK(shard_llama3_70b)
    ->Arg(1)
    ->Arg(10)
    ->MeasureProcessCPUTime()
    ->UseRealTime()
    ->Unit(benchmark::kSecond);

}  // namespace
}  // namespace stepcast
