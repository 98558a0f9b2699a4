#include "topology/router.h"

#include <gmock/gmock.h>

#include "support/property.h"
#include "topology/designs.h"
#include "topology/lattice.h"

namespace stepcast::test {
namespace {

TEST(Designs, CountWhatTheTextbookDoes) {
  for (const bool pools : {true, false}) {
    // Al-Fares et al.: k-port switches join k^3/4 hosts with 5k^2/4 switches and 3k^3/4 cables.
    const Inventory deep = take_inventory(build_fabric(
        {.kind = ScaleOut::fat_tree, .devices = 128, .radix = 8, .pools_uplinks = pools}));
    EXPECT_EQ(std::pair(deep.switches, deep.cables), std::pair(80L, 384L));
    // 32 leaves with 8 uplinks each fill 4 spines.
    const Inventory thin = take_inventory(build_fabric({.kind = ScaleOut::rail,
                                                        .devices = 1024,
                                                        .domain_size = 8,
                                                        .oversubscription = 4,
                                                        .pools_uplinks = pools}));
    EXPECT_EQ(std::pair(thin.switches, thin.cables), std::pair(36L, 1024L + 256));
  }
  // At 3:1 they need 11 uplinks each, and 12 fill 6 spines.
  EXPECT_EQ(take_inventory(
                build_fabric({.kind = ScaleOut::fat_tree, .devices = 1024, .oversubscription = 3}))
                .switches,
            38);
  // A switch for each of 8 rails, and no spine.
  EXPECT_EQ(
      take_inventory(build_fabric({.kind = ScaleOut::rail_only, .devices = 256, .domain_size = 8}))
          .switches,
      8);
  // Kim et al.'s example: 9 groups of 4 routers, each with 2 terminals, 3 local and 2 global links.
  const Inventory fly = take_inventory(
      build_fabric({.kind = ScaleOut::dragonfly, .devices = 72, .radix = 7, .leaf_size = 2}));
  EXPECT_EQ(std::pair(fly.switches, fly.cables), std::pair(36L, 72L + 9 * 6 + 36));
  EXPECT_THAT(balanced_shape(256, 3), testing::ElementsAre(4, 8, 8));
}

TEST(RouterProperty, WhatEntersANodeLeavesItAgain) {
  for_all([] {
    const int domains = draw(2, 36);
    const SwitchGraph graph = build_fabric({.kind = static_cast<ScaleOut>(draw(1, 6)),
                                            .devices = 2 * domains,
                                            .domain_size = 2,
                                            .devices_per_nic = draw(1, 2),
                                            .radix = 12,
                                            .leaf_size = draw(2, 3),
                                            .shape = balanced_shape(domains, 2),
                                            .site_size = 2 * draw_from<int>({0, 0, 7}),
                                            .site_rate = 1,
                                            .pools_uplinks = draw_flag()});
    Router router(graph);
    const int receiver = draw(0, 2 * domains - 1);
    const int from = graph.entry(draw(0, 2 * domains - 1), receiver);
    const int to = graph.node_of_device[receiver];
    std::vector<double> balance(graph.nodes.size());
    balance[from] += 1;
    balance[to] -= 1;
    for (const auto& [link, share] :
         (draw_flag() ? router.spread(from, to) : router.hashed(from, to, draw(0, 99))).links) {
      balance[graph.edges[link].from] -= share;
      balance[graph.edges[link].to] += share;
    }
    for (const double left : balance) RC_ASSERT(std::abs(left) < 1e-12);
  });
}

}  // namespace
}  // namespace stepcast::test
