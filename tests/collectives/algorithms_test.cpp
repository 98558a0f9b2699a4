#include <gmock/gmock.h>

#include "collectives/library.h"
#include "core/error.h"
#include "support/printers.h"
#include "support/property.h"

namespace stepcast::test {
namespace {

using Kind = CollectiveKind;

std::vector<Rank> ranks(int count, int first = 0, int stride = 1) {
  std::vector<Rank> members(count);
  for (int i = 0; i < count; ++i) members[i] = first + i * stride;
  return members;
}

double collective_seconds(const Fabric& fabric, Kind kind, std::optional<Algorithm> algorithm,
                          const std::vector<Rank>& members, Bytes bytes) {
  const Topology topology(fabric);
  CollectiveOptions options;
  if (algorithm) options.algorithms[kind] = *algorithm;
  CollectiveLibrary library(topology, options);
  return in_seconds(
      library.choose(kind, place_group(members, topology).shape, bytes).plan->time(bytes));
}

constexpr double exact = 1e-11;
const Fabric one_switch{8, Wiring::switched, {50_GBps}};
const Fabric nodes_of_8{8, Wiring::switched, {400_GBps}, {25_GBps}};
const Fabric nodes_with_latency{8, Wiring::switched, {400_GBps, 1_us}, {25_GBps, 10_us}};

TEST(Collectives, RingAndDirectMeetTheWireAndNoMore) {
  // 2 x 7/8 x 100 MB / 50 GB/s, on any wiring whose ports total 50 GB/s.
  for (const Wiring wiring : {Wiring::switched, Wiring::ring, Wiring::full_mesh}) {
    const Fabric fabric{8, wiring, {50_GBps}};
    EXPECT_NEAR(collective_seconds(fabric, Kind::all_reduce, Algorithm::ring, ranks(8), 100_MB),
                3.5e-3, exact);
    EXPECT_NEAR(collective_seconds(fabric, Kind::all_reduce, {}, ranks(8), 100_MB), 3.5e-3, exact);
  }
  for (const Algorithm algorithm : {Algorithm::direct, Algorithm::halving_doubling}) {
    EXPECT_NEAR(collective_seconds(one_switch, Kind::all_reduce, algorithm, ranks(8), 100_MB),
                3.5e-3, exact);
  }
}

TEST(Collectives, GatherScatterAndAllToAllTakeHalfOfAnAllReduce) {
  for (const Kind kind : {Kind::all_gather, Kind::reduce_scatter, Kind::all_to_all}) {
    EXPECT_NEAR(collective_seconds(one_switch, kind, {}, ranks(8), 100_MB), 1.75e-3, exact);
  }
}

TEST(Collectives, BroadcastAndSendMoveTheWholeMessageOnce) {
  EXPECT_NEAR(collective_seconds(one_switch, Kind::broadcast, {}, ranks(8), 100_MB), 2e-3, exact);
  EXPECT_NEAR(collective_seconds(one_switch, Kind::broadcast, Algorithm::direct, ranks(8), 100_MB),
              14e-3, exact);
  EXPECT_NEAR(collective_seconds(one_switch, Kind::send_recv, {}, ranks(8), 100_MB), 2e-3, exact);
  EXPECT_NEAR(collective_seconds(nodes_of_8, Kind::send, {}, {9, 1}, 100_MB), 4e-3, exact);
}

TEST(Collectives, SizesPass32Bits) {
  // Half of 12,935,233,536 bytes at 12.5 GB/s.
  const Fabric pair{1, Wiring::switched, {}, {100_Gbps}};
  EXPECT_NEAR(collective_seconds(pair, Kind::reduce_scatter, {}, ranks(2), Bytes(12'935'233'536)),
              0.51740934144, exact);
}

TEST(Collectives, AGroupUsesTheNicsThatItHas) {
  const auto ring = [](const std::vector<Rank>& members) {
    return collective_seconds(nodes_of_8, Kind::all_gather, Algorithm::ring, members, 800_MB);
  };
  // Each node takes in (n - 1)/n x 800 MB, over one 25 GB/s NIC for each member there.
  EXPECT_NEAR(ring(ranks(4, 0, 8)), 600e6 / 25e9, exact);
  EXPECT_NEAR(ring(ranks(8, 0, 4)), 700e6 / (2 * 25e9), exact);
  EXPECT_NEAR(ring(ranks(16)), 750e6 / (8 * 25e9), exact);
  // Ranks 6 to 13 have two NICs in one node and six in the other.
  EXPECT_NEAR(ring(ranks(8, 6)), 700e6 / (2 * 25e9), exact);
  // All-to-all gains nothing from pooling: each rank sends half of its buffer to the other node.
  EXPECT_NEAR(collective_seconds(nodes_of_8, Kind::all_to_all, {}, ranks(16), 800_MB), 400e6 / 25e9,
              exact);
}

TEST(Collectives, LatenciesFollowEachAlgorithmsSteps) {
  // 32 ranks in 4 nodes, with hops of 1 us inside a node and 10 us between nodes.
  const auto latency_us = [](Algorithm algorithm) {
    return 1e6 *
           collective_seconds(nodes_with_latency, Kind::all_reduce, algorithm, ranks(32), Bytes());
  };
  EXPECT_NEAR(latency_us(Algorithm::ring), 2 * (28 * 1 + 3 * 10), 1e-6);
  EXPECT_NEAR(latency_us(Algorithm::tree), 2 * (7 * 1 + 2 * 10), 1e-6);
  EXPECT_NEAR(latency_us(Algorithm::halving_doubling), 2 * (3 * 1 + 2 * 10), 1e-6);
  EXPECT_NEAR(latency_us(Algorithm::direct), 2 * (3 * 10), 1e-6);
  EXPECT_NEAR(latency_us(Algorithm::hierarchical), 2 * (7 * 1 + 3 * 10), 1e-6);
}

TEST(Collectives, HierarchicalAndTreeByHand) {
  // Inside: 7/8 of 800 MB at 400 GB/s, twice. Between 4 nodes: 2 x 3/4 of 100 MB at 25 GB/s.
  // Chunks overlap between the tiers, so the slower one sets the time.
  EXPECT_NEAR(
      collective_seconds(nodes_of_8, Kind::all_reduce, Algorithm::hierarchical, ranks(32), 800_MB),
      std::max(2 * 1.75e-3, 6e-3), exact);
  // Each node sends twice the data, over 8 NICs.
  EXPECT_NEAR(collective_seconds(nodes_of_8, Kind::all_reduce, Algorithm::tree, ranks(32), 800_MB),
              8e-3, exact);
}

TEST(Collectives, ASmallGroupOnAFullMeshHasFewLinks) {
  // A pair has one link of seven: 10 GB/s of 70.
  const Fabric mesh{8, Wiring::full_mesh, {70_GBps}};
  EXPECT_NEAR(collective_seconds(mesh, Kind::all_reduce, {}, ranks(2), 100_MB), 10e-3, exact);
}

TEST(Collectives, WithLatencyALargerClusterTakesLonger) {
  const auto all_reduce = [](int count) {
    return collective_seconds(nodes_with_latency, Kind::all_reduce, {}, ranks(count), 1_MiB);
  };
  // At best a step for each doubling: 6 more, both ways, at 10 us.
  EXPECT_GT(all_reduce(65'536), all_reduce(1024) + 119e-6);
}

TEST(Collectives, ALargeAllToAllIsOnePhaseOfAFewLinks) {
  const Topology topology(nodes_of_8);
  const Plan plan = plan_collective(Algorithm::direct, Kind::all_to_all,
                                    place_group(ranks(2048), topology).shape, topology);
  ASSERT_EQ(plan.phases.size(), 1U);
  ASSERT_EQ(plan.phases[0].busy.size(), 1U);
  EXPECT_EQ(plan.phases[0].busy[0].size(), 8U * 4);
  EXPECT_NEAR(in_seconds(plan.time(2048_MB)), 2040e6 / 25e9, exact);
}

TEST(Collectives, HalvingDoublingTakesAnyCount) {
  // 18 ranks, 6 in each of 3 nodes: 3 steps inside and 2 between, both ways.
  const Fabric sixes{6, Wiring::switched, {400_GBps, 1_us}, {25_GBps, 10_us}};
  EXPECT_NEAR(
      collective_seconds(sixes, Kind::all_reduce, Algorithm::halving_doubling, ranks(18), 900_MB),
      2 * (3e-6 + 750e6 / 400e9 + 20e-6 + 100e6 / 25e9), exact);
}

TEST(Collectives, ALargerGroupInsideOneDomainTakesLonger) {
  const Fabric pod{4096, Wiring::switched, {400_GBps, 1_us}};
  EXPECT_NEAR(collective_seconds(pod, Kind::all_reduce, {}, ranks(8), Bytes()), 6e-6, exact);
  EXPECT_NEAR(collective_seconds(pod, Kind::all_reduce, {}, ranks(4096), Bytes()), 24e-6, exact);
}

TEST(Collectives, ANamedAlgorithmThatDoesNotExistIsRefused) {
  EXPECT_THROW(collective_seconds(nodes_of_8, Kind::all_gather, Algorithm::tree, ranks(8), 1_MB),
               InputError);
}

TEST(CollectivesProperty, NoAlgorithmBeatsTheWireAndTheChosenOneIsFastest) {
  for_all([] {
    const Fabric fabric{draw(1, 9),
                        static_cast<Wiring>(draw(0, 2)),
                        {Bandwidth{1e9 * draw(1, 400)}},
                        {Bandwidth{1e9 * draw(1, 100)}}};
    const std::vector<Rank> members = ranks(draw(2, 32), draw(0, 9), draw(1, 4));
    const auto kind = draw_from<Kind>({Kind::all_reduce, Kind::all_gather, Kind::reduce_scatter});
    const Topology topology(fabric);
    const GroupShape shape = place_group(members, topology).shape;

    // A rank must take in what the others hold, and a domain what the other domains hold.
    const double n = length(members);
    const double ports =
        fabric.scale_up.bandwidth.per_second + fabric.scale_out.bandwidth.per_second;
    double bound = (kind == Kind::all_reduce ? 2 : 1) * (n - 1) / n * 1e9 / ports;
    for (const Footprint& footprint : shape.footprints) {
      const double k = length(footprint.positions);
      const double foreign = kind == Kind::all_reduce && k < n ? 1 : 1 - k / n;
      bound = std::max(bound, foreign * 1e9 / (k * fabric.scale_out.bandwidth.per_second));
    }
    const double best = collective_seconds(fabric, kind, {}, members, 1000_MB);
    RC_ASSERT(best >= bound - exact);
    for (const Algorithm algorithm : algorithms_for(kind)) {
      if (algorithm == Algorithm::nvls) continue;  // It does beat the wire.
      RC_ASSERT(collective_seconds(fabric, kind, algorithm, members, 1000_MB) >= best - exact);
    }
  });
}

TEST(CollectivesProperty, OnASwitchAllMembersPortsAreLoadedAlike) {
  for_all([] {
    const Topology topology(nodes_of_8);
    const int stride = 1 << draw(0, 3);
    const std::vector<Rank> members = ranks(8 / stride * draw(1, 5), 0, stride);
    const GroupShape shape = place_group(members, topology).shape;
    const auto kind = draw_from<Kind>({Kind::all_reduce, Kind::all_gather, Kind::reduce_scatter,
                                       Kind::all_to_all, Kind::broadcast, Kind::send_recv});
    const Algorithm algorithm = draw_from(algorithms_for(kind));
    for (const PlanPhase& phase : plan_collective(algorithm, kind, shape, topology).phases) {
      std::map<int, std::vector<double>> by_port;
      for (const std::vector<LinkShare>& busy : phase.busy) {
        for (const LinkShare& each : busy)
          by_port[topology.links()[each.link].port].push_back(each.share);
      }
      for (const auto& entry : by_port) {
        RC_ASSERT(entry.second == std::vector(8 / stride * phase.busy.size(), entry.second[0]));
      }
    }
  });
}

}  // namespace
}  // namespace stepcast::test
