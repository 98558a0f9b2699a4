// Fabrics, against times derived by hand. A collective is of 1 GB, and a NIC carries 50 GB/s.

#include <fmt/format.h>

#include "core/csv_table.h"
#include "support/json_results.h"

namespace stepcast::test {
namespace {

using Json = nlohmann::json;
using Sets = std::vector<std::string>;
using testing::HasSubstr;

constexpr double through_a_nic = 1 / 50.0;

Sets flags_of(const Sets& sets) {
  Sets flags;
  for (const std::string& set : sets) flags.insert(flags.end(), {"--set", set});
  return flags;
}

class Fabrics : public testing::Test {
 protected:
  Fabrics() {
    write("c.yaml", R"(cluster:
  scale_up: {size: 8, bandwidth: 600 GB/s, latency: 0 us}
  scale_out: {bandwidth: 50 GB/s, latency: 0 us}
software: {base: ideal, algorithms: {all_reduce: ring, all_to_all: direct}})");
    write("job.yaml", R"(model: {base: llama3-8b, layers: 4, experts: 8, top_k: 2}
cluster: {base: dgx-h100, devices: 128}
training: {seq_len: 2048, global_batch: 128}
parallel: {tp: 2, pp: 2, ep: 8})");
  }

  static std::string command(const std::string& kind, int ranks) {
    return fmt::format("collective c.yaml --kind {} --ranks {} --bytes 1GB", kind, ranks);
  }
  static double seconds(const std::string& kind, int ranks, const Sets& sets) {
    return answer_of(command(kind, ranks), flags_of(sets))["time_s"];
  }
  static std::string refusal(int ranks, const Sets& sets) {
    return refusal_of(command("all_reduce", ranks), flags_of(sets));
  }
  static Json run(const Sets& sets, const std::string& more = "") {
    return answer_of("run job.yaml " + more, flags_of(sets));
  }

  /// Naming a cable makes the model follow each one, where it would otherwise pool them.
  const std::string each_cable = "cluster.degraded=[{between: [leaf0, spine0], bandwidth: 1}]";
  Scratch scratch;
};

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
               "training.global_batch=512"};
  EXPECT_GT(apart("deepseek-v3", crowded), 0.03);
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

TEST_F(Fabrics, KeysThatDoNothingAreNamed) {
  EXPECT_THAT(stepcast("run job.yaml --set cluster.scale_out.leaf_size=4").err,
              HasSubstr("leaf_size has no effect"));
  EXPECT_THAT(stepcast("run job.yaml --set simulation.jitter_steps=4").err,
              HasSubstr("jitter_steps has no effect"));
  EXPECT_THAT(stepcast("run job.yaml",
                       flags_of({"cluster.scale_out={topology: mesh, shape: 4x4, dimensions: 3}"}))
                  .err,
              HasSubstr("dimensions has no effect"));
  EXPECT_EQ(stepcast("run job.yaml --set cluster.scale_out.topology=rail --out out").err, "");
  EXPECT_EQ(stepcast("run out/config.yaml").err, "");
}

TEST_F(Fabrics, ASweepHasOneColumnForEachFieldThatOnlySomeRowsHave) {
  const Exit exit = stepcast("sweep job.yaml --out out",
                             {"--set",
                              "sweep={cluster.degraded: [[], [{devices: [3], compute: 0.8}]], "
                              "cluster.scale_out.oversubscription: [1, 4]}"});
  ASSERT_EQ(exit.status, 0) << exit.err;
  const CsvTable rows = CsvTable::read("out/results.csv", {"status"});
  EXPECT_EQ(rows.rows().at(2).text("slowest_device"), "3");
  EXPECT_EQ(rows.rows().at(3).text("slowest_device"), "3");
  EXPECT_EQ(rows.rows().at(3).text("switches"), "5");
}

TEST_F(Fabrics, AGraphOfOnesOwnComesFromAListOrAMatrix) {
  write("c.yaml", "cluster: {scale_out: {topology: custom, links: links.csv}}\nsoftware: ideal");
  const std::string header = "From,To,Bandwidth,Latency\n0,left,40 GB/s,1 us\n";
  write("links.csv",
        header + "GPU 1,left,40 GB/s,\nleft,right,80 Gb/s,2 us\nright,2,40 GB/s,4 us\n");
  EXPECT_NEAR(seconds("send", 3, {}), 0.1 + 7e-6, 1e-9);
  EXPECT_NEAR(seconds("send", 3, {"cluster.degraded=[{devices: [2], scale_out: 0.1}]"}),
              0.25 + 7e-6, 1e-9);
  EXPECT_THAT(refusal(2, {}), HasSubstr("links.csv:5: '2' is an unknown device"));
  EXPECT_THAT(refusal(4, {}), HasSubstr("no path leads from device 3"));
  write("links.csv", header + "1,lft,40 GB/s,\n");
  EXPECT_THAT(refusal(2, {}), HasSubstr("links.csv:2: 'left' is no device, and as a switch"));
  write("links.csv", "from,to,bandwidth\n0,1,4 GB/s\n1,0,4 GB/s\n");
  EXPECT_THAT(refusal(2, {}), HasSubstr("links.csv:3: this link is listed the other way"));
  write("links.csv", "from,to,bandwidth,latncy\n0,1,4 GB/s,1 s\n");
  EXPECT_THAT(refusal(2, {}), HasSubstr("Did you mean latency?"));
  write("links.csv", "from,to,bandwidth\n0,1,40\n");
  EXPECT_THAT(refusal(2, {}), HasSubstr("links.csv:2: bandwidth is '40'"));

  write("links.csv", "GByte/s;0;1;2\n0;;20;0\n1;20;;12,5\n2;0;5;\n");
  EXPECT_NEAR(seconds("send", 3, {}), 1 / 12.5, 1e-9);
  write("links.csv", "GByte/s,0,1\n0,,\n1,20,\n");
  EXPECT_THAT(refusal(2, {}), HasSubstr("links.csv: the fabric is disconnected: no path leads "
                                        "from device 0 to device 1"));

  // A ring that runs one way, as a table of floats saves it.
  write("links.csv", "GByte/s,0,1,2\n0.0,0.0,20.0,0.0\n1.0,0.0,0.0,10.0\n2.0,5.0,0.0,0.0\n");
  EXPECT_NEAR(seconds("send", 3, {}), 1 / 10.0, 1e-9);
  EXPECT_EQ(answer_of("topology c.yaml --set cluster.devices=3 --output f.dot")["cables"], 3);
  EXPECT_THAT(read("f.dot"), HasSubstr(R"("device2" -- "device0")"));

  // The file ends with the last device named, though its domain goes on.
  write("apart.csv", "rank,device\n0,2\n1,0\n");
  answer_of("topology c.yaml --output f.dot",
            flags_of({"cluster.devices=2", "parallel.placement=apart.csv",
                      "cluster.scale_up={size: 2, bandwidth: 1 TB/s, latency: 0 us}"}));
  EXPECT_THAT(read("f.dot"), testing::Not(HasSubstr("device3")));
}

TEST_F(Fabrics, APlacementMovesRanksBetweenDomains) {
  write("apart.csv", "rank,device\n0,9\n1,0\n");
  EXPECT_NEAR(seconds("send", 2, {"parallel.placement=apart.csv"}), through_a_nic, 1e-9);
  EXPECT_THAT(refusal(3, {"parallel.placement=apart.csv"}), HasSubstr("rank 2 has no device"));
  write("twice.csv", "rank,device\n0,9\n1,9\n");
  EXPECT_THAT(refusal(2, {"parallel.placement=twice.csv"}),
              HasSubstr("twice.csv:3: device is '9', which rank 0 has"));

  // The file that spells out another order of the axes gives that order's time.
  write("job.yaml", R"(model: {base: llama3-8b, layers: 4}
cluster: {base: dgx-h100, devices: 128}
training: {seq_len: 2048, global_batch: 128}
parallel: {tp: 2, pp: 2})");
  std::string file = "rank,device\n";
  for (int rank = 0; rank < 128; ++rank)
    file += fmt::format("{},{}\n", rank, rank % 2 + 2 * (rank / 64) + 4 * (rank / 2 % 32));
  write("order.csv", file);
  const double ordered = run({"parallel.order=tp-pp-dp"})["step_time_s"];
  EXPECT_EQ(run({"parallel.placement=order.csv"}, "--out out")["step_time_s"], ordered);
  EXPECT_EQ(answer_of("run out/config.yaml")["step_time_s"], ordered);
  const double usual = run({})["step_time_s"];
  EXPECT_NE(usual, ordered);
  const Json found = answer_of(
      "search job.yaml", flags_of({"search.parallel.order=[tp-pp-dp, tp-dp-pp]", "parallel.sp=1"}));
  EXPECT_LE(found["results"][0]["step_time_s"], std::min(usual, ordered));
  EXPECT_TRUE(found["results"][0].contains("parallel.order"));
}

TEST_F(Fabrics, AGroupsDomainsDoNotDependOnTheAxesThatNameIt) {
  write("job.yaml", R"(model: {base: llama3-8b, layers: 1}
cluster: {base: dgx-h100, devices: 32}
training: {seq_len: 2048, global_batch: 16}
parallel: {sp: 2, zero: 3, zero_group: 16, order: dp-sp}
software: {base: ideal, algorithms: {all_gather: ring}})");
  // Weights are gathered among ranks 0, 16, 1, 17 ... 23, which are two whole nodes. A file that
  // moves no rank finds them by their devices.
  std::string file = "rank,device\n";
  for (int rank = 0; rank < 32; ++rank) file += fmt::format("{0},{0}\n", rank);
  write("same.csv", file);
  EXPECT_EQ(run({})["step_time_s"], run({"parallel.placement=same.csv"})["step_time_s"]);
}

TEST_F(Fabrics, LinksShowTheirBytesAndTheirCongestion) {
  write("job.yaml", R"(model: {base: llama3-8b, layers: 1}
cluster: {base: dgx-h100, devices: 64, scale_out: {oversubscription: 16}}
training: {seq_len: 128, global_batch: 64}
parallel: {zero: 0}
software: {base: ideal, dp_overlap: false, algorithms: {all_reduce: ring}})");
  const Json answer = run({}, "--out out --explain");
  // fp32 gradients go around a ring: each leaf sends it all over its 2 uplinks, a node over 8 NICs.
  const double bytes = 2 * 63 / 64.0 * 4 * answer["parameters"].get<double>();
  const CsvTable links = CsvTable::read("out/links.csv", {"tier"});
  std::map<std::string, int> counts;
  for (const CsvTable::Row& link : links.rows()) {
    const bool is_uplink = link.text("tier") == "leaf-spine";
    ++counts[link.text("tier")];
    const double share = link.text("tier") == "nic" ? 1 / 8.0 : 7 / 8.0;
    EXPECT_NEAR(link.number("bytes") / bytes, is_uplink ? 1 : share, 1e-6);
    EXPECT_NEAR(link.number("congested_s"), is_uplink ? bytes / 100e9 : 0, 1e-6);
  }
  EXPECT_EQ(counts,
            (std::map<std::string, int>{{"leaf-spine", 4}, {"nic", 128}, {"scale-up", 128}}));
  EXPECT_EQ(answer["hottest_links"][0]["tier"], "leaf-spine");
  EXPECT_NEAR(answer["hottest_links"][0]["utilisation"].get<double>(),
              bytes / 100e9 / answer["step_time_s"].get<double>(), 1e-6);
  ASSERT_EQ(stepcast("plot out/links.csv --output links.svg").status, 0);
  EXPECT_THAT(read("links.svg"), HasSubstr("leaf-spine (4)"));
}

TEST_F(Fabrics, SwitchesAndCablesHaveAPrice) {
  const Sets priced{"training.tokens=1B", "cluster.price_per_device_hour=1",
                    "cluster.scale_out={price_per_switch_hour: 2, price_per_cable_hour: 0.25}"};
  EXPECT_THAT(refusal_of("run job.yaml", flags_of(priced)),
              HasSubstr("a topology with switches to count"));
  // 4 leaves and 2 spines; 128 cables below the leaves, and as many above.
  const Json answer = run(priced, "--set cluster.scale_out.topology=fat-tree");
  EXPECT_NEAR(answer["cost"].get<double>() / (24 * answer["days"].get<double>()),
              128 + 6 * 2 + 256 * 0.25, 1e-9);
  EXPECT_EQ(
      answer_of(
          "topology job.yaml --set cluster.scale_out.topology=fat-tree --output f.dot")["cables"],
      256);
  const std::string dot = read("f.dot");
  EXPECT_THAT(dot, HasSubstr(R"("leaf3" -- "spine1")"));
  EXPECT_EQ(std::ranges::count(dot, ';'), 1 + 256 + 128);
}

// Uneven hardware

const std::string compute_bound = R"(model: {base: llama3-8b, layers: 12, vocab: 128}
cluster:
  device: {memory: 80 GiB, memory_bandwidth: 1e6 TB/s, flops: {bf16: 100 TFLOP/s}}
  scale_up: {size: 8, bandwidth: 1e6 TB/s, latency: 0 us}
training: {seq_len: 1024, global_batch: 8}
software: ideal
)";

TEST_F(Fabrics, OneSlowDeviceHoldsAllBackAndIsNamed) {
  write("job.yaml", compute_bound + "parallel: {dp: 8}");
  const Json sound = run({});
  EXPECT_FALSE(sound.contains("slowest_device"));
  const Json slow = run({"cluster.degraded=[{devices: [0-1], compute: 0.9}, {devices: [3], "
                         "compute: 0.8}, {devices: [5], scale_up: 0.1}]"},
                        "--out out");
  EXPECT_NEAR(slow["step_time_s"].get<double>() / sound["step_time_s"].get<double>(), 1.25, 1e-4);
  EXPECT_EQ(slow["slowest_device"], 3);
  EXPECT_EQ(slow["healthy_step_time_s"], sound["step_time_s"]);
  EXPECT_EQ(answer_of("run out/config.yaml")["step_time_s"], slow["step_time_s"]);
  EXPECT_FALSE(
      run({"cluster.degraded=[{devices: [5], scale_out: 0.1}]"}).contains("slowest_device"));

  for (const char* no_list : {"cluster.degraded=3", "cluster.degraded=[3]"})
    EXPECT_THAT(refusal_of("run job.yaml", flags_of({no_list})), HasSubstr("a list of mappings"));
  for (const auto& [entry, message] :
       {std::pair{"{devices: [8], compute: 0.8}", "is '8', which is out of range"},
        {"{devices: [1], compute: 80}", "compute in cluster.degraded is '80'"},
        {"{devices: [1], scale_out: 0}", "disconnected"},
        {"{devices: [1], compte: 0.5}", "Did you mean compute?"},
        {"{compute: 0.5}", "Give `devices`"}}) {
    EXPECT_THAT(refusal_of("run job.yaml", flags_of({fmt::format("cluster.degraded=[{}]", entry)})),
                HasSubstr(message));
  }
}

TEST_F(Fabrics, OneSlowNicSlowsItsRingsAndIsNamed) {
  const std::string slow = "cluster.degraded=[{devices: [8], scale_out: 0.5}]";
  EXPECT_NEAR(seconds("all_reduce", 32, {slow}), 2 * 2 * 31 / 32.0 / 8 * through_a_nic, 1e-9);
  const Json answer = run({slow});
  EXPECT_EQ(answer["slowest_device"], 8);
  EXPECT_EQ(answer["slowest_link"], "nic of device8");
  EXPECT_EQ(
      run({"cluster.degraded=[{devices: [8], compute: 0.999, scale_out: 0.01}]"})["slowest_link"],
      "nic of device8");
}

TEST_F(Fabrics, BalancedStagesFollowTheirDevicesSpeeds) {
  write("fast.yaml",
        "{memory: 80 GiB, memory_bandwidth: 1e6 TB/s, flops: {bf16: 300 TFLOP/s}, power: 900 W}");
  write("slow.yaml",
        "{memory: 8 GiB, memory_bandwidth: 1e6 TB/s, flops: {bf16: 100 TFLOP/s}, power: 300 W}");
  write("job.yaml", compute_bound +
                        "parallel: {pp: 2, stage_split: balanced}\ntraining.tokens: "
                        "1B\ncluster.stage_devices: [fast.yaml, slow.yaml]");
  const Json answer = run({});
  EXPECT_EQ(answer["stages"][0]["layers"], 9);
  // Equal stages, so 8 micro-batches fill 8/9 of both devices' time. MFU leaves out the scores
  // that backward computes again, which are 0.3% of the work.
  EXPECT_NEAR(answer["mfu"].get<double>(), 8 / 9.0 * 0.997, 0.001);
  EXPECT_NEAR(answer["energy_mwh"].get<double>() / answer["device_hours"].get<double>(), 600e-6,
              1e-12);
  // 3 layers of 218M parameters take 11 GiB.
  EXPECT_EQ(answer["fits"], false);
  EXPECT_THAT(answer["reason"], HasSubstr("stage 1 needs"));
  EXPECT_THAT(refusal_of("run job.yaml --set parallel.pp=3"),
              HasSubstr("does not divide parallel.pp"));
}

TEST_F(Fabrics, TheClustersDeviceIsNamedAsIdleBesideThoseOfTheStages) {
  const std::string mixed = "run job.yaml --set cluster.stage_devices=h100,a100 ";
  EXPECT_EQ(stepcast(mixed + "--set cluster.device.mtbf=9000h --out out").err, "");
  EXPECT_EQ(stepcast("run out/config.yaml").err, "");
  EXPECT_THAT(stepcast(mixed + "--set cluster.device.memory=40GiB").err,
              HasSubstr("cluster.device.memory has no effect, because cluster.stage_devices"));
  EXPECT_THAT(stepcast(mixed + "--set cluster.device=h200").err,
              HasSubstr("cluster.device has no effect"));
}

TEST_F(Fabrics, WithJitterAStepWaitsForItsSlowestDevice) {
  write("job.yaml",
        compute_bound + "parallel: {dp: 8}\nsimulation: {jitter: 0.02, jitter_steps: 400}");
  const Json answer = run({"model.layers=1"});
  // The largest of 8 normal draws has a mean of 1.4236, and a standard deviation of 0.61.
  EXPECT_NEAR(answer["step_time_mean_s"].get<double>() / answer["step_time_s"].get<double>(),
              std::exp(0.02 * 1.4236), 4 * 0.02 * 0.61 / 20);
  EXPECT_LT(answer["step_time_p50_s"], answer["step_time_p95_s"]);
  EXPECT_EQ(run({"model.layers=1"}), answer);
  EXPECT_NE(run({"model.layers=1", "simulation.seed=1"})["step_time_mean_s"],
            answer["step_time_mean_s"]);
}

}  // namespace
}  // namespace stepcast::test
