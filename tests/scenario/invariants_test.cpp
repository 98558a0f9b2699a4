// What must hold of every job, whatever its numbers are.

#include <fmt/format.h>

#include "support/property.h"
#include "support/random_job.h"
#include "support/scratch.h"
#include "workload/pipeline/stage_split.h"

namespace stepcast::test {
namespace {

/// With real sizes, from bound by the host to bound by the device, and with memory to spare.
Scenario draw_real_pipeline(int layers_of_a_stage, const std::string& more) {
  const int pp = draw_from<int>({2, 4});
  return scenario_of(fmt::format(
      "model: {{base: llama3-8b, layers: {}, vocab: {}}}\n"
      "cluster: {{base: dgx-h100, device: {{memory: 1 TiB}}}}\nsoftware: {}\n"
      "training: {{seq_len: {}, global_batch: {}, recompute: {}}}\n"
      "parallel: {{pp: {}, tp: {}, dp: 2, {}}}",
      pp * layers_of_a_stage, draw_from<int>({8000, 32000, 128256, 256000}),
      draw_from<std::string>({"megatron", "megatron-2022", "ideal"}),
      draw_from<int>({512, 2048, 8192}), 2 * pp * draw(1, 4),
      draw_from<std::string>({"none", "none", "full"}), pp, draw_from<int>({1, 2, 8}), more));
}

TEST(Invariants, TheFlopRateNeverExceedsThePeakOfThePrecisionInUse) {
  // Nothing but arithmetic takes time, so any FLOP that is counted and not done shows.
  Scenario scenario = scenario_of(R"(
model: llama3-8b
training: {seq_len: 8, global_batch: 64, offload: both}
software: ideal
cluster:
  devices: 64
  device: {memory: 1 GiB, memory_bandwidth: 1e6 TB/s, host_bandwidth: 1e6 TB/s,
           flops: {fp32: 1 MFLOP/s, bf16: 2 MFLOP/s, fp8: 4 MFLOP/s}}
  scale_up: {size: 64, bandwidth: 1e6 TB/s, latency: 0 us}
)");
  for_all([&] {
    Job& job = scenario.job = draw_any_job(draw_from<int>({1, 4, 16}));
    if (job.model.has_experts()) job.training.expert_load = draw(1, 15) / 10.0;
    RC_LOG() << describe(job);
    const Prediction prediction = simulate(scenario);
    const DataType type = job.training.matmul_type();
    const double peak = scenario.device.peak.at(type).per_second * job.layout.mesh().ranks();
    RC_ASSERT(prediction.totals.step_flops.count / prediction.step_seconds <= peak * (1 + 1e-6));
  });
}

TEST(Invariants, StagesOfAnySpeedsHoldEachLayerOnce) {
  for_all([] {
    const int chunks = draw(1, 12);
    const int layers = std::max(1, chunks + draw(-2, 12));
    std::vector<std::vector<Duration>> times(3);
    for (std::vector<Duration>& kind : times) {
      const int slowness = draw(1, 10);
      for (int module = 0; module < layers + 2; ++module)
        kind.push_back(1_us * (slowness * draw(0, module > layers ? 60 : 6)));
    }
    std::vector<int> kind_of_chunk(chunks);
    for (int& kind : kind_of_chunk) kind = draw(0, 2);
    const std::vector<int> counts = balance_layers(times, kind_of_chunk);
    RC_ASSERT(std::accumulate(counts.begin(), counts.end(), 0) == layers);
    for (int chunk = 0; chunk < chunks; ++chunk)
      RC_ASSERT(counts.at(chunk) >= (chunk == 0 || chunk == chunks - 1 ? 0 : 1));
  });
}

TEST(Invariants, ABalancedSplitIsNeverSlowerThanAnEvenOne) {
  for_all([] {
    const int chunks = draw(1, 2);
    Scenario scenario =
        draw_real_pipeline(chunks * draw(1, 4), fmt::format("virtual_stages: {}", chunks));
    const double even = simulate(scenario).step_seconds;
    scenario.job.layout.split_rule = SplitRule::balanced;
    RC_ASSERT(simulate(scenario).step_seconds <= even);
  });
}

TEST(Invariants, AFasterDeviceOnSomeStagesNeverSlowsABalancedPipeline) {
  for_all([] {
    Scenario scenario = draw_real_pipeline(draw(1, 6), "stage_split: balanced");
    const double before = simulate(scenario).step_seconds;
    Device faster = scenario.device;
    const double speed = draw(11, 40) / 10.0;
    faster.memory_bandwidth = faster.memory_bandwidth * speed;
    for (auto& [type, peak] : faster.peak) peak = peak * speed;
    for (int stage = 0; stage < scenario.job.layout.pp; ++stage)
      scenario.uneven.stage_devices.push_back(draw_flag() ? faster : scenario.device);
    RC_ASSERT(simulate(scenario).step_seconds <= before);
  });
}

TEST(Invariants, ABetterScheduleIsNeverSlower) {
  for_all([] {
    Scenario scenario = draw_real_pipeline(draw(1, 4), "schedule: 1f1b");
    double before = simulate(scenario).step_seconds;
    for (const ScheduleKind better : {ScheduleKind::zb_1p, ScheduleKind::zb_2p}) {
      scenario.job.layout.schedule = better;
      const double after = simulate(scenario).step_seconds;
      RC_ASSERT(after <= std::exchange(before, after));
    }
  });
}

}  // namespace
}  // namespace stepcast::test
