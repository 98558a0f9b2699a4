#include <gmock/gmock.h>

#include "scenario/single_collective.h"
#include "support/scratch.h"

namespace stepcast::test {
namespace {

using Kind = CollectiveKind;

const std::string plain_node = R"(
cluster:
  collective_overhead: 5 us
  scale_up: {size: 8, bandwidth: 100 GB/s, latency: 1 us, efficiency: 1, fill: 0, copy_cost: 0}
  scale_out: {bandwidth: 10 GB/s, latency: 5 us, efficiency: 1, fill: 0, overhead: 20 us, tree_speed: 0.5}
)";

CollectiveTiming timing(const std::string& yaml, Kind kind, int ranks, Bytes bytes,
                        const std::vector<std::string>& overrides = {}) {
  const Scratch scratch;
  write("c.yaml", yaml);
  return time_collective(load_settings("c.yaml", overrides),
                         {.kind = kind, .bytes = bytes, .ranks = ranks});
}

void expect(const CollectiveTiming& found, Algorithm algorithm, const std::string& protocol,
            double micros) {
  EXPECT_EQ(name_of(found.algorithm), name_of(algorithm));
  EXPECT_EQ(found.protocol, protocol);
  EXPECT_NEAR(1e6 * in_seconds(found.time), micros, 1e-4);
}

TEST(Nccl, TakesTheProtocolThatSuitsTheSize) {
  // Seven hops, and 7/8 of the bytes at 100 GB/s. LL sends a flag with each word.
  expect(timing(plain_node, Kind::all_gather, 8, Bytes(80'000)), Algorithm::ring, "LL",
         5 + 7 + 2 * 0.7);
  expect(timing(plain_node, Kind::all_gather, 8, 4_MB), Algorithm::ring, "LL128",
         5 + 7.4 + 7 * 2.3 + 35 / 0.92);
  expect(timing(plain_node, Kind::all_gather, 8, 800_MB), Algorithm::ring, "Simple",
         5 + 1.8 + 7 * 3.8 + 7000);
}

TEST(Nccl, PaysToFillItsPipelineAndToCopyItsOwnPart) {
  // The own eighth at half the cost is 500 us more. Filling: sqrt(2 x 26.6 us x 7500 us).
  expect(timing(plain_node, Kind::all_gather, 8, 800_MB,
                {"cluster.scale_up.fill=2", "cluster.scale_up.copy_cost=0.5"}),
         Algorithm::ring, "Simple", 5 + 1.8 + 26.6 + 7500 + std::sqrt(2 * 26.6 * 7500));
}

TEST(Nccl, ReducesSmallTensorsByTreeAndLargeOnesByRing) {
  // 16 nodes. Both ways: 7 hops inside, and 4 between that take a tree 2.3 us longer than a ring.
  // Each NIC carries a quarter of the bytes, and LL leaves a tree 1 / 3.8 of its rate.
  expect(timing(plain_node, Kind::all_reduce, 128, Bytes(4000)), Algorithm::tree, "LL",
         5 + 20 + 0.2 + 2 * (7 + 4 * 7.3) + 0.1 * 3.8 / 0.5);
  expect(timing(plain_node, Kind::all_reduce, 128, 6400_MB), Algorithm::ring, "Simple",
         5 + 20 + 1.8 + 2 * (112 * 3.8 + 15 * 16.3) + 2 * 127.0 / 128 * 80'000);
}

TEST(Nccl, ASwitchThatReducesNeedsLittleMoreThanOnePass) {
  // Each port carries the tensor and one part of it, at 0.75 of its rate.
  expect(timing(plain_node, Kind::all_reduce, 8, 800_MB, {"cluster.scale_up.nvls_efficiency=0.75"}),
         Algorithm::nvls, "Simple", 5 + 18.4 + 2 + 9000 / 0.75);
  EXPECT_THROW(
      timing(plain_node, Kind::all_reduce, 8, 1_MB, {"software.algorithms.all_reduce=nvls"}),
      InputError);
}

TEST(Nccl, TheRacksPresetMeetsCoreWeavesAllReduces) {
  // coreweave/nccl-tests: 8 GiB take 20.3 ms in one rack, 21.5 ms in two and 45.0 ms in twenty.
  for (const auto& [ranks, seconds] : {std::pair{72, 20.3e-3}, {144, 21.5e-3}, {1440, 45.0e-3}}) {
    EXPECT_NEAR(in_seconds(timing("cluster: {base: gb200-nvl72, scale_up: {aligned: false}}",
                                  Kind::all_reduce, ranks, 8192_MiB, {})
                               .time),
                seconds, 0.2 * seconds)
        << ranks;
  }
}

TEST(Nccl, PatHasOnlySimpleAndPaysForEachRank) {
  // 9 hops, 2.8 us a rank, and 511/512 of the bytes at 0.75 of 10 GB/s.
  for (const Kind kind : {Kind::all_gather, Kind::reduce_scatter}) {
    expect(timing(plain_node, kind, 512, Bytes(15'360'000), {"cluster.scale_up.size=1"}),
           Algorithm::halving_doubling, "Simple", 5 + 20 + 1.4 + 9 * 6.3 + 512 * 2.8 + 1533 / 0.75);
  }
}

TEST(Nccl, ARingOfLoneRanksPaysATreesHops) {
  expect(timing(plain_node, Kind::all_reduce, 2, 80_MB,
                {"cluster.scale_up.size=1", "software.algorithms.all_reduce=ring"}),
         Algorithm::ring, "Simple", 5 + 20 + 1.8 + 2 * 16.3 + 8000);
  expect(timing(plain_node, Kind::broadcast, 4, Bytes(1000), {"cluster.scale_up.size=1"}),
         Algorithm::ring, "LL", 5 + 20 + 3 * 7.3 + 0.2);
}

TEST(Nccl, ASwitchGathersForUpTo32RanksOfOneNode) {
  const std::vector<std::string> rack{"cluster.scale_up.size=64",
                                      "cluster.scale_up.nvls_efficiency=0.8"};
  // One hop, and each port carries the whole size one way. A ring would take 31 hops.
  for (const Kind kind : {Kind::all_gather, Kind::reduce_scatter}) {
    expect(timing(plain_node, kind, 32, 8_MB, rack), Algorithm::nvls, "Simple",
           5 + 18.4 + 1 + 80 / 0.8);
    EXPECT_EQ(timing(plain_node, kind, 64, 8_MB, rack).algorithm, Algorithm::ring);
    EXPECT_EQ(timing(plain_node, kind, 32, 8_MB, {rack[1]}).algorithm, Algorithm::ring);
  }
}

TEST(Nccl, LowLatencyIsCappedAcrossNodes) {
  // 8 NICs would give it 40 GB/s.
  expect(timing(plain_node, Kind::all_gather, 32, Bytes(204'000)), Algorithm::ring, "LL",
         5 + 20 + 28 + 3 * 5 + 31.0 / 32 * 10);
}

TEST(Nccl, NeitherSendsNorPcieHaveLL128) {
  // Sizes at which it would be the fastest.
  expect(timing(plain_node, Kind::all_to_all, 8, 4_MB), Algorithm::direct, "Simple",
         5 + 1.8 + 7 * 3.8 + 35);
  expect(timing(plain_node, Kind::all_gather, 8, 8_MB, {"cluster.scale_up.topology=pcie"}),
         Algorithm::ring, "Simple", 5 + 1.8 + 7 * 5.7 + 70);
  // Three other nodes, and 3/4 of the bytes through a NIC.
  expect(timing(plain_node, Kind::all_to_all, 32, 4_MB), Algorithm::direct, "Simple",
         5 + 20 + 1.8 + 11.3 + 3 * 5 + 300);
}

TEST(Nccl, TheH200PresetMeetsPublishedBusBandwidths) {
  // stas00/ml-engineering, network: 473 GB/s with NVLS and 366 by ring on 8 GPUs, and ring on 4.
  const auto all_reduce = [](int ranks, const std::vector<std::string>& overrides) {
    return timing("cluster: dgx-h200", Kind::all_reduce, ranks, 8192_MiB, overrides);
  };
  EXPECT_EQ(all_reduce(8, {}).algorithm, Algorithm::nvls);
  EXPECT_NEAR(all_reduce(8, {}).bus_bandwidth.per_second, 473e9, 24e9);
  EXPECT_NEAR(all_reduce(8, {"software.algorithms.all_reduce=ring"}).bus_bandwidth.per_second,
              366e9, 22e9);
  EXPECT_EQ(all_reduce(4, {}).algorithm, Algorithm::ring);
}

}  // namespace
}  // namespace stepcast::test
