// Adaptive routing, against loads derived by hand.

#include "support/fabrics.h"
#include "support/property.h"

namespace stepcast::test {
namespace {

using AdaptiveRouting = Fabrics;

const Sets network_models{"simulation.network=analytic", "simulation.network=flow"};

TEST_F(AdaptiveRouting, IsADragonflysDefault) {
  // One group of 32 routers. The ring sends 8 NICs' worth from each to the next, over one cable.
  const double unhindered = 2 * 511 / 512.0 / 8 * through_a_nic;
  for (const std::string& model : network_models) {
    Sets sets{"cluster.scale_out.topology=dragonfly", model};
    EXPECT_NEAR(seconds("all_reduce", 512, sets), unhindered, 1e-8);
    sets.emplace_back("simulation.routing=spread");
    EXPECT_NEAR(seconds("all_reduce", 512, sets), 8 * unhindered, 1e-8);
  }
}

TEST_F(AdaptiveRouting, DetoursShareTheLoadWithTheDirectCable) {
  // Four routers of 8 NICs, joined by one cable each, and two of them exchange 4 NICs' worth. The
  // direct cable and the two detours take a third each.
  for (const std::string& model : network_models) {
    const Sets sets{"cluster.devices=32", model,
                    "cluster.scale_out={topology: dragonfly, leaf_size: 8, group_size: 4}"};
    EXPECT_NEAR(seconds("all_to_all", 16, sets), 4 / 3.0 * through_a_nic, 1e-8);
    // All four send 2 NICs' worth over each cable, and a detour would only add to that.
    EXPECT_NEAR(seconds("all_to_all", 32, sets), 2 * through_a_nic, 1e-8);
  }
}

TEST_F(AdaptiveRouting, TwoGroupsAlsoTalkThroughTheOthers) {
  // Five groups of one router, with 8 NICs and a cable to each other group.
  // Two of them exchange 4 NICs' worth, and each has 4 in all.
  const Sets sets{"cluster.devices=40",
                  "cluster.scale_out={topology: dragonfly, leaf_size: 8, group_size: 1, "
                  "oversubscription: 2}"};
  EXPECT_NEAR(seconds("all_to_all", 16, sets), through_a_nic, 1e-8);
}

TEST_F(AdaptiveRouting, ARingPassesFreelyBetweenTwoOfManyGroups) {
  // The 8 NICs' worth that go on to the next group have 16 global cables and 31 local ones.
  const Sets sets{"cluster.devices=16384", "cluster.scale_out.topology=dragonfly"};
  EXPECT_NEAR(seconds("all_reduce", 1024, sets), 2 * 1023 / 1024.0 / 8 * through_a_nic, 1e-8);
}

TEST_F(AdaptiveRouting, AvoidsSlowLinksInOtherFabrics) {
  write("links.csv", "from,to,bandwidth\n0,1,5 GB/s\n0,2,45 GB/s\n2,1,45 GB/s\n");
  Sets custom{"cluster.devices=3", "cluster.scale_up.size=1",
              "cluster.scale_out={topology: custom, links: links.csv}"};
  EXPECT_NEAR(seconds("send", 2, custom), 1 / 5.0, 1e-8);
  custom.emplace_back("simulation.routing=adaptive");
  EXPECT_NEAR(seconds("send", 2, custom), 1 / 50.0, 1e-8);

  // Two leaves of 4 NICs exchange 2 NICs' worth, over a cable to each of two spines. One of those
  // has a quarter of its rate.
  Sets tree{"cluster.scale_up.size=4", "cluster.devices=32",
            "cluster.scale_out={topology: fat-tree, radix: 8, leaf_size: 4, oversubscription: 2}",
            "cluster.degraded=[{between: [leaf0, spine0], bandwidth: 0.25}]"};
  EXPECT_NEAR(seconds("all_to_all", 8, tree), 4 * through_a_nic, 1e-8);
  tree.emplace_back("simulation.routing=adaptive");
  EXPECT_NEAR(seconds("all_to_all", 8, tree), 2 / 1.25 * through_a_nic, 1e-8);
}

TEST_F(AdaptiveRouting, FoldsExactly) {
  for (const std::string& model : network_models) {
    const Sets sets{"cluster.scale_out={topology: dragonfly, leaf_size: 8, group_size: 4}", model,
                    "model.layers=2", "cluster.devices=64", "training.global_batch=32"};
    EXPECT_EQ(run(sets)["stages"], run(sets, "--no-fold --no-reuse")["stages"]) << model;
  }
}

TEST_F(AdaptiveRouting, AResolvedConfigKeepsItsRouting) {
  const Sets dragonfly{"cluster.scale_out.topology=dragonfly"};
  const double adaptive = run(dragonfly, "--out a")["step_time_s"];
  EXPECT_THAT(read("a/config.yaml"), testing::HasSubstr("routing: adaptive"));
  EXPECT_EQ(answer_of("run a/config.yaml")["step_time_s"], adaptive);
  const double spread = run({dragonfly[0], "simulation.routing=spread"}, "--out b")["step_time_s"];
  EXPECT_GT(spread, adaptive);
  EXPECT_EQ(answer_of("run b/config.yaml")["step_time_s"], spread);
}

TEST_F(AdaptiveRouting, LiesBetweenShortestPathsAndAFabricThatNeverBlocks) {
  for_all([] {
    const int ranks = 8 * draw(2, 10);
    const auto kind = draw_from<std::string>({"all_reduce", "all_to_all", "send", "send_recv"});
    const std::string nics = fmt::format("cluster.scale_out.devices_per_nic={}", draw(1, 2));
    Sets sets{
        fmt::format("cluster.scale_out={{topology: dragonfly, leaf_size: {}, group_size: {}}}",
                    4 * draw(1, 2), draw(4, 6)),
        nics, "cluster.devices=80"};
    const double adaptive = seconds(kind, ranks, sets);
    sets.emplace_back("simulation.routing=spread");
    RC_ASSERT(adaptive <= seconds(kind, ranks, sets) * (1 + 1e-6));
    RC_ASSERT(adaptive >= seconds(kind, ranks, {nics}) * (1 - 1e-6));
  });
}

}  // namespace
}  // namespace stepcast::test
