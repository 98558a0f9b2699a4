#include "sim/device.h"

#include <gmock/gmock.h>

#include "support/property.h"
#include "support/scratch.h"
#include "workload/program/kernels.h"

namespace stepcast::test {
namespace {

/// 100 TFLOP/s, of which each of 100 multiprocessors has one.
Device device(const KernelRates& rates) {
  return {.memory_bandwidth = 1000_GBps,
          .peak = {{DataType::bf16, {100e12}}, {DataType::fp8, {200e12}}},
          .rates = rates};
}

double kernel_micros(const Kernel& kernel, const KernelRates& rates) {
  return 1e6 * in_seconds(kernel_time(kernel, device(rates)));
}

/// A 256 x 128 tile at 1 TFLOP/s, for each unit of k.
constexpr double tile_us = 2 * 256 * 128 / 1e6;

KernelRates with_cublas_tiles(double split_k_recovery) {
  return {.multiprocessors = 100,
          .split_k_recovery = split_k_recovery,
          .tiles = {{256, 128}, {128, 256}, {128, 128}, {128, 64}, {64, 128}, {64, 64}},
          .tile_reload_cost = 0.08};
}

TEST(Kernels, AMatmulRunsItsTilesInWaves) {
  const KernelRates rates = with_cublas_tiles(0.5);
  // 100 tiles are one wave, and 400 are four.
  EXPECT_NEAR(kernel_micros(MatmulShape{1, 2560, 1280, 1000}, rates), 1000 * tile_us, 1e-5);
  EXPECT_NEAR(kernel_micros(MatmulShape{4, 2560, 1280, 1000}, rates), 4000 * tile_us, 1e-5);
  // 410 tiles leave 0.9 of a fifth wave idle, half of which is won back. Tiles of half the size
  // would lose only 0.4 of their waves, but they load a third more: 8.6 / 2 x (1 + 0.08 / 3).
  EXPECT_NEAR(kernel_micros(MatmulShape{1, 2560, 5248, 1000}, rates),
              4.3 * (1 + 0.08 / 3) * 1000 * tile_us, 1e-5);
  // One 64 x 64 tile keeps one multiprocessor busy, and loads 8/3 as much for each product.
  EXPECT_NEAR(kernel_micros(MatmulShape{1, 8, 8, 1000}, rates),
              1000 * tile_us / 8 * (1 + 0.08 * 5 / 3), 1e-5);
}

TEST(Kernels, SplitKRecoveryDecidesWhatAPartialWaveCosts) {
  const auto waves = [](double recovery) {
    const KernelRates rates = with_cublas_tiles(recovery);
    return kernel_micros(MatmulShape{1, 2560, 5248, 1000}, rates) / (1000 * tile_us);
  };
  // If no multiprocessor idles, 410 of the largest tiles take 4.1 waves.
  EXPECT_NEAR(waves(1), 4.1, 1e-6);
  // Otherwise they take 5. The best tile is then 128 x 64: its 1,640 take 17 waves of a quarter of
  // the length, and load twice as much for each product.
  EXPECT_NEAR(waves(0), 17.0 / 4 * (1 + 0.08), 1e-6);
}

TEST(Kernels, SplitKRecoveryIsADeviceKeyThatStoredConfigsNeedNotHave) {
  const std::string job =
      "{model: llama3-8b, training: {seq_len: 4096, global_batch: 1}, cluster: {device: {memory: "
      "80 GiB, memory_bandwidth: 3 TB/s, multiprocessors: 132, flops: {bf16: 900 TFLOP/s}}}}";
  const Scenario usual = scenario_of(job);
  EXPECT_EQ(usual.device.rates.split_k_recovery, 0.5);
  EXPECT_THAT(usual.settings.to_yaml(), testing::Not(testing::HasSubstr("split_k_recovery")));
  const Scenario ideal = scenario_of(job, {"cluster.device.split_k_recovery=1"});
  EXPECT_EQ(scenario_of(ideal.settings.to_yaml()).device.rates.split_k_recovery, 1);
  EXPECT_LT(simulate(ideal).step_seconds, simulate(usual).step_seconds);
}

TEST(Kernels, AShortSumPaysForItsStartAndALongOneForThrottling) {
  const KernelRates rates{.overhead = 3_us,
                          .matmul_efficiency = 0.8,
                          .matmul_startup = 100,
                          .fp8_speed = 0.9,
                          .sustained_rate = 0.5};
  // 2 x 10^6 x (100 + 100) FLOPs at 40 TFLOP/s.
  EXPECT_NEAR(kernel_micros(MatmulShape{1, 1000, 1000, 100}, rates), 3 + 10, 1e-5);
  // In fp8 the start is worth 200, and the rate is 72 TFLOP/s.
  EXPECT_NEAR(kernel_micros(MatmulShape{1, 1000, 1000, 160, DataType::fp8}, rates), 3 + 10, 1e-5);
  // Three of four pieces are three kernels.
  EXPECT_NEAR(
      kernel_micros(MatmulShape{.m = 1000, .n = 1000, .k = 100, .share = 0.75, .pieces = 4}, rates),
      3 * 3 + 7.5, 1e-5);
}

TEST(Kernels, MemoryBoundKernelsHaveThreeSpeeds) {
  const KernelRates rates{
      .memory_efficiency = 0.5, .stream_efficiency = 0.8, .elementwise_speed = 0.25};
  EXPECT_NEAR(kernel_micros(MatmulShape{.traffic = 100_MB}, rates), 200, 1e-5);
  EXPECT_NEAR(kernel_micros(Roofline{.traffic = 100_MB}, rates), 125, 1e-5);
  EXPECT_NEAR(kernel_micros(Roofline{.traffic = 100_MB, .streams = false}, rates), 500, 1e-5);
}

TEST(Kernels, AttentionCountsBlocksOfScores) {
  const KernelRates rates{.multiprocessors = 100,
                          .attention_backward_speed = 0.5,
                          .attention_softmax = 44,
                          .attention_startup = 2};
  // A head has 8 rows with 1 to 8 blocks, 36 in all, and 2 more for each row's start.
  AttentionShape shape{4, 25, 1024, 1024, 128, 128};
  const double block_us = 2 * 128 * 128 / 1e6;
  EXPECT_NEAR(kernel_micros(shape, rates), (36 + 16) * block_us * (256 + 44), 1e-5);
  shape.backward = true;
  EXPECT_NEAR(kernel_micros(shape, rates), (36 + 16) * block_us * (640 + 44) / 0.5, 1e-5);
  // A lone head takes as long as its longest row.
  EXPECT_NEAR(kernel_micros(AttentionShape{1, 1, 1024, 1024, 128, 128}, rates),
              (8 + 2) * block_us * 300, 1e-5);
}

TEST(Kernels, AWindowCutsBlocksAtBothEnds) {
  constexpr int tokens = 8192;
  for (const auto& [block, window] : {std::pair{128, 128}, {128, 1024}, {512, 128}, {512, 4096}}) {
    double blocks = 0;
    for (int first = 0; first < tokens; first += block) {
      const int earliest_key = std::max(0, first + 1 - window);
      const int in_row = first / block - earliest_key / block + 1;
      blocks += in_row;
    }
    const double share = 1.0 * window / tokens;
    const AttentionShape shape{1, 100, tokens, tokens, 128, 128, share - share * share / 2};
    const double expected = 100 * blocks * 2 * block * block * 256 / 1e6 / 100;
    EXPECT_NEAR(kernel_micros(shape, {.multiprocessors = 100, .attention_block = block}), expected,
                0.03 * expected)
        << block << " " << window;
  }
}

TEST(KernelsProperty, NoneBeatsThePeakAndMoreWorkIsNeverFaster) {
  for_all([] {
    const KernelRates rates{.multiprocessors = draw(0, 200),
                            .split_k_recovery = draw(0, 2) / 2.0,
                            .matmul_startup = 1.0 * draw(0, 200),
                            .attention_startup = 1.0 * draw(0, 3)};
    const MatmulShape matmul{draw(1, 9), draw(1, 9000), draw(1, 9000), draw(1, 9000)};
    MatmulShape wider = matmul;
    wider.n += draw(1, 300);
    const AttentionShape attention{draw(1, 4), draw(1, 64), draw(1, 9000),     draw(1, 9000),
                                   64,         64,          draw(1, 10) / 10.0};
    AttentionShape longer = attention;
    longer.keys += draw(1, 300);
    for (const auto& [less, more] :
         {std::pair<Kernel, Kernel>{matmul, wider}, {attention, longer}}) {
      RC_ASSERT(kernel_micros(less, rates) >= flops_of(less).count / 100e6 - 1e-5);
      RC_ASSERT(kernel_micros(more, rates) >= kernel_micros(less, rates));
    }
  });
}

}  // namespace
}  // namespace stepcast::test
