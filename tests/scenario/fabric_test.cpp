// Collectives on each kind of fabric, against times derived by hand.

#include <fmt/format.h>

#include "support/fabrics.h"

namespace stepcast::test {
namespace {

using Json = nlohmann::json;

using testing::HasSubstr;

TEST_F(Fabrics, OversubscriptionSlowsAnAllToAllAcrossLeavesAlone) {
  for (const Sets& model :
       {Sets{}, {"simulation.network=flow"}, {"simulation.network=flow", each_cable}}) {
    const auto at = [&](const char* ratio, int ranks) {
      Sets sets = model;
      sets.push_back(
          fmt::format("cluster.scale_out={{topology: fat-tree, oversubscription: '{}'}}", ratio));
      sets.emplace_back("cluster.devices=1024");
      return seconds("all_to_all", ranks, sets);
    };
    EXPECT_NEAR(at("1:1", 1024), 1016 / 1024.0 * through_a_nic, 1e-7);
    // A leaf's 32 devices send all but its own share over 8 uplinks.
    EXPECT_NEAR(at("4:1", 1024), 4 * 992 / 1024.0 * through_a_nic, 1e-7);
    EXPECT_NEAR(at("4:1", 32), 24 / 32.0 * through_a_nic, 1e-9);
  }
}

TEST_F(Fabrics, ARingLeavesALeafOnlyOnce) {
  const double unhindered = 2 * 511 / 512.0 / 8 * through_a_nic;
  // One node's 8 NICs cross 8 uplinks, or 4. On rails, one NIC crosses a leaf's 4.
  EXPECT_NEAR(seconds("all_reduce", 512, {"cluster.scale_out.oversubscription=4"}), unhindered,
              1e-9);
  EXPECT_NEAR(seconds("all_reduce", 512, {"cluster.scale_out.oversubscription=8"}), 2 * unhindered,
              1e-9);
  EXPECT_NEAR(seconds("all_reduce", 512,
                      {"cluster.scale_out={topology: rail-optimised, oversubscription: 8}"}),
              unhindered, 1e-9);
}

TEST_F(Fabrics, HashedFlowsCollide) {
  const auto with = [](const std::string& routing, int seed) {
    return seconds("all_reduce", 512,
                   {"cluster.scale_out.oversubscription=4", "simulation.network=flow",
                    "simulation.routing=" + routing, fmt::format("simulation.seed={}", seed)});
  };
  std::set<double> times;
  for (int seed = 0; seed < 10; ++seed) {
    // 8 flows on 8 uplinks: the fullest carries a whole number of them.
    const double flows = with("ecmp", seed) / with("spread", seed);
    EXPECT_NEAR(flows, std::round(flows), 1e-6);
    EXPECT_GE(flows, 1.99);
    times.insert(flows);
  }
  EXPECT_GT(times.size(), 1U);
  EXPECT_EQ(with("ecmp", 3), with("ecmp", 3));
  EXPECT_THAT(refusal(16, {"simulation.routing=ecmp"}),
              HasSubstr("needs simulation.network: flow"));
}

TEST_F(Fabrics, PooledAndSingleCablesGiveOneStepTime) {
  for (const std::string design :
       {"{oversubscription: 3}", "{topology: rail, leaf_size: 4, oversubscription: 2}",
        "{topology: fat-tree, radix: 8, core_oversubscription: 2}"}) {
    const std::string fabric = "cluster.scale_out=" + design;
    EXPECT_NEAR(run({fabric, "simulation.network=flow", each_cable})["step_time_s"].get<double>() /
                    run({fabric, "simulation.network=flow"})["step_time_s"].get<double>(),
                1, 1e-6)
        << design;
  }
}

TEST_F(Fabrics, TheModelsAgreeUnlessCollectivesFightOverLinks) {
  const auto apart = [](const std::string& config, Sets sets) {
    sets.emplace_back("cluster.scale_out.topology=fat-tree");
    const double analytic = answer_of("run " + config, flags_of(sets))["step_time_s"];
    sets.emplace_back("simulation.network=flow");
    const double flow = answer_of("run " + config, flags_of(sets))["step_time_s"];
    return std::abs(flow / analytic - 1);
  };
  for (const char* config : {"job.yaml", "llama3-70b", "mixtral-8x7b", "deepseek-v3"})
    EXPECT_LT(apart(config, {}), 0.03) << config;
  // Here gradients and an all-to-all meet on the NICs: one flow against 56, or one against one.
  Sets crowded{"cluster.devices=256", "parallel.pp=2", "parallel.stage_split=[31, 30]",
               "training.global_batch=512", "software.dispatcher=alltoall"};
  EXPECT_GT(apart("deepseek-v3", crowded), 0.01);
  crowded.emplace_back("software.dp_overlap=false");
  EXPECT_LT(apart("deepseek-v3", crowded), 1e-6);
}

TEST_F(Fabrics, FlowsFoldExactlyWhereMembersDiffer) {
  // An all-to-all in bundles of domains, or of runs of them; and neighbours under other leaves.
  const Sets wide{"cluster.devices=192", "model.experts=192", "parallel.ep=192", "parallel.tp=1",
                  "training.global_batch=192"};
  Sets in_runs = wide;
  in_runs.emplace_back("cluster.scale_up.size=2");
  for (Sets sets :
       {wide, in_runs,
        Sets{"parallel.tp=8", "parallel.sp=8", "parallel.ep=1", "training.global_batch=2"}}) {
    sets.insert(sets.end(), {"model.layers=1", "parallel.pp=1", "simulation.network=flow",
                             "cluster.scale_out.oversubscription=8"});
    EXPECT_EQ(run(sets)["stages"], run(sets, "--no-fold --no-reuse")["stages"]);
  }
}

TEST_F(Fabrics, AloneACollectiveTakesAsLongInSingleFlowsAsInOnePiece) {
  // Flows of one size on the fullest link get the least, so that link is busy to the end.
  for (const std::string design :
       {"{topology: rail, leaf_size: 2, oversubscription: 3}", "{topology: dragonfly, radix: 16}",
        "{oversubscription: 4, devices_per_nic: 2, leaf_size: 8}", "{topology: torus}"}) {
    for (const auto& [kind, ranks] : {std::pair{"all_to_all", 60},
                                      {"all_to_all", 200},
                                      {"all_reduce", 64},
                                      {"send_recv", 64}}) {
      Sets sets{"cluster.scale_out=" + design, "cluster.degraded=[{devices: [9], scale_out: 0.7}]"};
      const double analytic = seconds(kind, ranks, sets);
      sets.emplace_back("simulation.network=flow");
      EXPECT_NEAR(seconds(kind, ranks, sets) / analytic, 1, 1e-5) << design << kind << ranks;
    }
  }
}

TEST_F(Fabrics, EachFurtherSwitchAddsItsLatency) {
  const Sets deep{
      "cluster.devices=128",
      "cluster.scale_out={topology: fat-tree, radix: 8, latency: 5 us, switch_latency: 1 us}",
      "cluster.scale_up.size=1"};
  // Leaves hold 4 devices, and pods 16.
  for (const auto& [ranks, micros] : {std::pair{4, 5}, {16, 7}, {128, 9}})
    EXPECT_NEAR(seconds("send", ranks, deep), through_a_nic + micros * 1e-6, 1e-10);
  // By default a switch takes 130 ns, but no more than a whole hop.
  for (const auto& [hop, nanos] : {std::pair{"5 us", 5000 + 2 * 130}, {"100 ns", 300}}) {
    EXPECT_NEAR(
        seconds("send", 64,
                {fmt::format("cluster.scale_out={{topology: fat-tree, latency: {}}}", hop)}),
        through_a_nic + nanos * 1e-9, 1e-10);
  }
}

TEST_F(Fabrics, TrafficGoesAroundFailedCables) {
  const std::string tree = "cluster.scale_out.topology=fat-tree";
  const std::string one = "{between: [leaf0, spine0], bandwidth: 0}";
  // Of its 32 uplinks, the 16 to the other spine are left.
  EXPECT_NEAR(seconds("all_to_all", 128, {tree, "cluster.degraded=[" + one + "]"}),
              2 * 96 / 128.0 * through_a_nic, 1e-9);
  EXPECT_THAT(refusal(128, {tree, "cluster.degraded=[" + one +
                                      ", {between: [spine1, leaf0], bandwidth: 0}]"}),
              HasSubstr("disconnected: no path leads from device 32 to device 0"));
  EXPECT_THAT(refusal(128, {tree, "cluster.degraded=[{between: [leaf0, spin1], bandwidth: 0}]"}),
              HasSubstr("Did you mean spine1?"));
  EXPECT_THAT(refusal(128, {tree, "cluster.degraded=[{between: [leaf0, leaf1], bandwidth: 0}]"}),
              HasSubstr("no cable joins them"));
  EXPECT_THAT(refusal(128, {tree, "cluster.degraded=[{between: [device0, leaf0], bandwidth: 0}]"}),
              HasSubstr("give `devices` and `scale_out`"));
}

TEST_F(Fabrics, TwoBusyDevicesBehindOneNicGetHalfEach) {
  const std::string shared = "cluster.scale_out.devices_per_nic=2";
  EXPECT_NEAR(seconds("all_to_all", 16, {shared}), 2 * 0.5 * through_a_nic, 1e-9);
  EXPECT_NEAR(seconds("send", 16, {shared}), through_a_nic, 1e-9);
  EXPECT_NEAR(
      seconds("all_to_all", 16, {shared, "cluster.degraded=[{devices: [0-1], scale_out: 0.5}]"}),
      2 * through_a_nic, 1e-9);
}

TEST_F(Fabrics, OnPcieTheNicsTrafficCrossesTheSamePort) {
  // All but a rank's own sixteenth goes through its port of 20 GB/s.
  EXPECT_NEAR(seconds("all_to_all", 16, {"cluster.scale_up={topology: pcie, bandwidth: 20 GB/s}"}),
              15 / 16.0 / 20, 1e-9);
}

TEST_F(Fabrics, ChangingRailsTakesTheDomainsLinks) {
  // 7/16 goes to the own node, and 7/16 passes through it to other rails.
  EXPECT_NEAR(
      seconds("all_to_all", 16,
              {"cluster.scale_out.topology=rail-only", "cluster.scale_up.bandwidth=10 GB/s"}),
      14 / 16.0 / 10, 1e-9);
}

TEST_F(Fabrics, WhatChangesRailsLeavesByTheForwardersNic) {
  // From device 0 to 15, which is on device 7's rail.
  for (const char* model : {"simulation.network=analytic", "simulation.network=flow"}) {
    for (const auto& [slow, factor] : {std::pair{0, 1}, {7, 2}}) {
      EXPECT_NEAR(
          seconds("send", 16,
                  {model, "cluster.scale_out.topology=rail",
                   fmt::format("cluster.degraded=[{{devices: [{}], scale_out: 0.5}}]", slow)}),
          factor * through_a_nic, 1e-9);
    }
  }
}

TEST_F(Fabrics, ALatticeUsesEachDimensionThatAGroupSpans) {
  const auto on = [](const char* wiring) {
    return Sets{fmt::format("cluster.scale_up={{topology: {}, size: 64}}", wiring),
                "cluster.devices=64"};
  };
  // 4 x 4 x 4, with 6 links of 100 GB/s.
  EXPECT_NEAR(seconds("all_reduce", 64, on("torus")), 2 * 63 / 64.0 / 600, 1e-9);
  EXPECT_NEAR(seconds("all_reduce", 4, on("torus")), 2 * 3 / 4.0 / 200, 1e-9);
  EXPECT_NEAR(seconds("all_reduce", 4, on("mesh")), 2 * 3 / 4.0 / 100, 1e-9);
  // Each half sends 32 x 1/2 across a bisection of 32 links, or of 16.
  EXPECT_NEAR(seconds("all_to_all", 64, on("torus")), 16 / 32.0 / 100, 1e-9);
  EXPECT_NEAR(seconds("all_to_all", 64, on("mesh")), 16 / 16.0 / 100, 1e-9);
  // Between domains, 4 x 4: each half sends 64 x 1/2 across 8 links, of 2 NICs each.
  EXPECT_NEAR(seconds("all_to_all", 128, {"cluster.scale_out.topology=torus"}),
              32 / 16.0 * through_a_nic, 1e-9);
}

TEST_F(Fabrics, ARingCrossesBetweenSitesOnceEachWay) {
  EXPECT_NEAR(
      seconds("all_reduce", 32, {"cluster.sites={size: 16, bandwidth: 10 GB/s, latency: 0 ms}"}),
      2 * 31 / 32.0 / 10, 1e-9);
  EXPECT_NEAR(seconds("send", 32, {"cluster.sites={size: 16, bandwidth: 10 GB/s, latency: 3 ms}"}),
              0.103, 1e-9);
}

TEST_F(Fabrics, OnlyTheHopsBetweenSitesPayTheirLatency) {
  for (const char* model : {"simulation.network=analytic", "simulation.network=flow"}) {
    const auto crossings = [&](const char* kind, int ranks, const char* algorithm) {
      const auto with = [&](const char* latency) {
        return answer_of(
                   fmt::format("{} --algorithm {}", command(kind, ranks), algorithm),
                   flags_of({model, fmt::format("cluster.sites={{size: {}, bandwidth: 1 Tb/s, "
                                                "latency: {}}}",
                                                ranks / 2, latency)}))["time_s"]
            .get<double>();
      };
      return with("1 s") - with("0 s");
    };
    // Of 16 nodes' four steps, only that to the node 8 away leaves the site, once in each pass.
    EXPECT_NEAR(crossings("all_reduce", 128, "halving-doubling"), 2, 1e-9);
    EXPECT_NEAR(crossings("all_reduce", 128, "tree"), 2, 1e-9);
    // Among 12 nodes, steps of 1, 2, 4 and 8 lead from 5 to 6, 8, 0 and 8: three times across.
    EXPECT_NEAR(crossings("all_gather", 96, "halving-doubling"), 3, 1e-9);
    // These messages are all on their way at once.
    EXPECT_NEAR(crossings("all_to_all", 128, "direct"), 1, 1e-9);
    EXPECT_NEAR(crossings("all_to_all", 128, "hierarchical"), 1, 1e-9);
    EXPECT_NEAR(crossings("send_recv", 128, "direct"), 1, 1e-9);
    EXPECT_NEAR(crossings("all_reduce", 128, "direct"), 2, 1e-9);
  }
}

TEST_F(Fabrics, OneMessageOfASendRecvLeavesEachDomain) {
  for (const char* model : {"simulation.network=analytic", "simulation.network=flow"}) {
    // A leaf's one uplink, a node's one NIC or a PCIe port carries 1 GB each way.
    EXPECT_NEAR(seconds("send_recv", 64, {model, "cluster.scale_out.oversubscription=32"}),
                through_a_nic, 1e-9);
    EXPECT_NEAR(seconds("send_recv", 20, {model, "cluster.scale_out.devices_per_nic=8"}),
                through_a_nic, 1e-9);
    EXPECT_NEAR(
        seconds("send_recv", 16, {model, "cluster.scale_up={topology: pcie, bandwidth: 20 GB/s}"}),
        1 / 20.0, 1e-9);
  }
}

TEST_F(Fabrics, ADragonflysGlobalLinksKeepItsRatio) {
  // Each of two groups sends half of its 512 devices' data over 512 / ratio NICs' worth.
  for (const int ratio : {3, 16, 32}) {
    EXPECT_NEAR(
        seconds("all_to_all", 1024,
                {fmt::format("cluster.scale_out={{topology: dragonfly, oversubscription: {}}}",
                             ratio)}),
        ratio / 2.0 * through_a_nic, 1e-8);
  }
}

TEST_F(Fabrics, ASiteOfOneLeafStillHasItsUplinks) {
  EXPECT_NEAR(seconds("all_to_all", 256,
                      {"cluster.scale_out.oversubscription=4",
                       "cluster.sites={size: 32, bandwidth: 100 Tb/s, latency: 0 ms}"}),
              4 * 224 / 256.0 * through_a_nic, 1e-9);
}

}  // namespace
}  // namespace stepcast::test
