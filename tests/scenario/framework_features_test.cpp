#include <gmock/gmock.h>

#include "support/printers.h"
#include "support/scratch.h"

namespace stepcast::test {
namespace {

/// Bound by arithmetic alone, so that times follow from FLOPs.
const std::string llama = R"(
model: llama3-8b
cluster:
  base: dgx-h100
  device: {memory_bandwidth: 1e6 TB/s}
  scale_up: {latency: 0 us}
  scale_out: {latency: 0 us}
training: {seq_len: 8192, global_batch: 1}
software: ideal
)";
constexpr double llama_parameters = 8'030'261'248;
constexpr double layer_weights = 4096.0 * (2 * 4096 + 2 * 1024 + 3 * 14336);
constexpr double layer_matmuls = 2 * 8192 * layer_weights / 989e12;
constexpr double layer_attention = 2.0 * 8192 * 8192 * 4096 / 989e12;

using Overrides = std::vector<std::string>;

Overrides operator+(Overrides overrides, const char* more) {
  overrides.emplace_back(more);
  return overrides;
}
double seconds(const Overrides& overrides) { return predict(llama, overrides).step_seconds; }
MeanTimes times(const Overrides& overrides) { return predict(llama, overrides).overall.times; }
double gib(const Overrides& overrides, MemoryKind kind) {
  return in_gib(predict(llama, overrides).overall.memory.live.use[kind]);
}

TEST(Features, Fp8HalvesTheLayersMatmulsAndKeepsTwoCopiesOfTheirWeights) {
  const Overrides fp8{"training.precision=fp8", "cluster.device.flops.fp8=1978 TFLOP/s"};
  EXPECT_NEAR(seconds({}) - seconds(fp8), 32 * 3 * layer_matmuls / 2, 1e-5);
  EXPECT_DOUBLE_EQ(gib(fp8, MemoryKind::weights),
                   (2 * llama_parameters + 2 * 32 * layer_weights) / 0x1p30);
  // Three matmul inputs are saved in a byte instead of two. The context is saved in both types.
  EXPECT_NEAR(gib({}, MemoryKind::activations) - gib(fp8, MemoryKind::activations),
              32 * 8192.0 * (2 * 4096 + 14336 - 4096) / 0x1p30, 0.01);
}

TEST(Features, RecomputingSomeLayersCostsJustTheirForward) {
  EXPECT_NEAR(seconds({"training.recompute=full", "training.recompute_layers=5"}) - seconds({}),
              5 * (layer_matmuls + layer_attention), 1e-5);
}

TEST(Features, ASlidingWindowLeavesABandOfTheScores) {
  // A quarter of the sequence leaves 1/4 - 1/32 of the square, against the triangle's half.
  EXPECT_NEAR(seconds({}) - seconds({"model.sliding_window=2048"}),
              32 * 3.5 * layer_attention * (1 - 7.0 / 16), 1e-5);
  EXPECT_EQ(seconds({"model.sliding_window=9000"}), seconds({}));
}

TEST(Features, TpOverlapHidesCollectivesAndAddsNoWork) {
  const Overrides plain{"parallel.tp=2", "parallel.sequence_parallel=true"};
  const MeanTimes before = times(plain);
  const MeanTimes after = times(plain + "software.tp_overlap=true");
  EXPECT_NEAR(before.exposed_comm, (32 * 10 + 5) * 0x1p26 / 2 / 450e9, 1e-5);
  EXPECT_NEAR(after.compute, before.compute, 1e-9);
  EXPECT_LT(after.exposed_comm, 0.1 * before.exposed_comm);
  // Nothing can hide a link that is slower than the matmuls.
  const Overrides slow = plain + "cluster.scale_up.bandwidth=4.5 GB/s" + "software.tp_overlap=true";
  EXPECT_GT(seconds(slow), 100 * before.exposed_comm);
}

TEST(Features, RingAttentionComputesWhileItsKeysTravel) {
  const double hop = 2 * 2 * 2048.0 * 1024 / 450e9;
  const double gradients = 2 * 3.0 / 4 * 4 * llama_parameters / 450e9;
  EXPECT_NEAR(times({"parallel.sp=4"}).exposed_comm - gradients, 32 * 9 * hop, 1e-7);
  EXPECT_NEAR(times({"parallel.sp=4", "software.sp_overlap=true"}).exposed_comm, gradients, 1e-7);
}

TEST(Features, HybridShardingGathersInsideAGroupAndReducesShardsAcross) {
  const Overrides hybrid{"parallel.dp=32", "training.global_batch=32", "parallel.zero=3",
                         "parallel.zero_group=8"};
  EXPECT_DOUBLE_EQ(gib(hybrid, MemoryKind::optimizer), 12 * llama_parameters / 8 / 0x1p30);
  const double inside = (2 + 2 + 4) * llama_parameters * 7 / 8 / 450e9;
  const double across = 2 * 3.0 / 4 * 4 * llama_parameters / 8 / 50e9;
  EXPECT_NEAR(times(hybrid).exposed_comm, inside + across, 1e-7);
}

TEST(Features, PrefetchTradesMemoryForTime) {
  const Overrides fsdp{"parallel.dp=8", "training.global_batch=8", "parallel.zero=3",
                       "software.dp_overlap=true", "model.vocab=128"};
  EXPECT_LT(seconds(fsdp),
            seconds(fsdp + "software.prefetch_layers=0") - 60 * 2 * layer_weights * 7 / 8 / 450e9);
  EXPECT_NEAR(gib(fsdp + "software.prefetch_layers=3", MemoryKind::temporary) -
                  gib(fsdp, MemoryKind::temporary),
              2 * 2 * layer_weights / 0x1p30, 0.01);
}

TEST(Features, LaterStagesGatherTheirWeightsWhileTheyWait) {
  const Overrides deep{"parallel.pp=8", "parallel.dp=16", "training.global_batch=128",
                       "parallel.zero=1", "training.seq_len=512"};
  EXPECT_LT(seconds(deep + "software.dp_overlap=true"), seconds(deep));
}

TEST(Features, OverlappedSendsLeaveOnlyThePipelinesFirstAndLastHops) {
  const Overrides gpipe{"parallel.pp=2", "training.global_batch=16", "parallel.schedule=gpipe",
                        "cluster.scale_up.bandwidth=10 GB/s"};
  const double hop = 0x1p26 / 10e9;
  EXPECT_NEAR(seconds(gpipe) - seconds(gpipe + "software.pp_overlap=true"), 2 * 15 * hop, 1e-6);
}

TEST(Features, ZeroBubbleOnARealModelKeepsItsPromises) {
  for (const char* stages : {"parallel.pp=4", "parallel.pp=8", "parallel.pp=16"}) {
    // Short sequences and a small vocabulary make the three passes, and the stages, nearly equal.
    const Overrides job{stages,
                        "training.seq_len=64",
                        "model.vocab=128",
                        "model.layers=64",
                        "training.global_batch=48",
                        "cluster.scale_up.bandwidth=1e6 TB/s",
                        "cluster.scale_out.bandwidth=1e6 TB/s"};
    const double bubble = times(job).bubble;
    EXPECT_NEAR(times(job + "parallel.schedule=zb-1p").bubble / bubble, 1.0 / 3, 0.01) << stages;
    EXPECT_LT(times(job + "parallel.schedule=zb-2p").bubble / bubble, 0.02) << stages;
  }
  for (const char* saving :
       {"training.recompute=none", "training.recompute=full", "training.offload=activations"}) {
    const Overrides job{"parallel.pp=4", "model.vocab=128", "training.global_batch=16", saving};
    const auto peak = [](const Overrides& overrides) {
      return in_gib(predict(llama, overrides).overall.memory.total);
    };
    EXPECT_LT(peak(job + "parallel.schedule=zb-1p"), 1.02 * peak(job)) << saving;
  }
}

TEST(Features, OffloadedOptimizerStateCrossesTheHostLinkTwice) {
  const Overrides offload{"training.offload=optimizer", "software.cpu_update=false"};
  EXPECT_NEAR(seconds(offload) - seconds({}), 2 * 12 * llama_parameters / 64e9, 1e-7);
  EXPECT_EQ(gib(offload, MemoryKind::optimizer), 0);
}

TEST(Features, OffloadedActivationsLeaveAFewLayersOnTheDevice) {
  const double layer = 8192 * (2.0 * (6 * 4096 + 2 * 1024 + 3 * 14336) + 4 * 32);
  const Overrides offload{"training.offload=activations"};
  const double freed = gib({}, MemoryKind::activations) - gib(offload, MemoryKind::activations);
  EXPECT_GE(freed, 30 * layer / 0x1p30);
  // The link is the bottleneck here, and a fast one hides the copies.
  EXPECT_GT(seconds(offload), 2 * 32 * layer / 64e9);
  EXPECT_NEAR(seconds(offload + "cluster.device.host_bandwidth=1 TB/s"), seconds({}), 1e-6);
}

}  // namespace
}  // namespace stepcast::test
