#include "topology/topology.h"

#include <gmock/gmock.h>

#include "support/printers.h"

namespace stepcast {
namespace {

using testing::ElementsAre;
using testing::Pair;
using testing::UnorderedElementsAre;

Fabric domain_of_six(Wiring wiring) { return {6, wiring, {300_GBps, 2_us}, {400_Gbps, 5_us}}; }

/// Each link's NPU and its share of the message.
std::vector<std::pair<int, double>> hops(const Topology& topology, const Route& route) {
  std::vector<std::pair<int, double>> found;
  found.reserve(route.links.size());
  for (const LinkShare& step : route.links) {
    found.emplace_back(topology.links()[step.link].npu, step.share);
  }
  return found;
}

TEST(Topology, ASwitchGivesAnyPairTheFullRate) {
  const Topology topology(domain_of_six(Wiring::switched));
  const Route route = topology.route(1, 4);
  EXPECT_THAT(hops(topology, route), ElementsAre(Pair(1, 1), Pair(4, 1)));
  EXPECT_EQ(topology.links()[route.links[0].link].bandwidth, 300_GBps);
  EXPECT_EQ(route.latency, 2_us);
}

TEST(Topology, AFullMeshGivesAPairOneOfItsFiveLinks) {
  const Topology topology(domain_of_six(Wiring::full_mesh));
  const Route route = topology.route(1, 4);
  ASSERT_THAT(hops(topology, route), ElementsAre(Pair(1, 1)));
  EXPECT_DOUBLE_EQ(topology.links()[route.links[0].link].bandwidth.per_second, 60e9);
}

TEST(Topology, ARingTakesTheShorterWayAndBothOnATie) {
  const Topology topology(domain_of_six(Wiring::ring));
  EXPECT_THAT(hops(topology, topology.route(0, 4)), ElementsAre(Pair(0, 1), Pair(5, 1)));
  // Never through the scale-out switch, though that is only two hops.
  const Route opposite = topology.route(0, 3);
  EXPECT_THAT(hops(topology, opposite),
              UnorderedElementsAre(Pair(0, 0.5), Pair(1, 0.5), Pair(2, 0.5), Pair(0, 0.5),
                                   Pair(5, 0.5), Pair(4, 0.5)));
  EXPECT_EQ(opposite.latency, 6_us);
  EXPECT_EQ(topology.links()[opposite.links[0].link].bandwidth, 150_GBps);
}

TEST(Topology, EveryNpuHasItsOwnNic) {
  const Topology topology(domain_of_six(Wiring::ring));
  EXPECT_NE(topology.nic_out(2), topology.nic_in(2));
  EXPECT_EQ(topology.links()[topology.nic_out(2)].npu, 2);
  EXPECT_EQ(topology.links()[topology.nic_in(5)].bandwidth, 50_GBps);
}

}  // namespace
}  // namespace stepcast
