// A fabric's keys, the files that describe one, and what the results say of it.

#include <fmt/format.h>

#include "core/csv_table.h"
#include "support/fabrics.h"

namespace stepcast::test {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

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

  write("links.csv", "GByte/s,0e+00,1e+00,2.0e+00\n0e+00,0,20,0\n1e+00,0,0,10\n2.0e+00,5,0,0\n");
  EXPECT_NEAR(seconds("send", 3, {}), 1 / 10.0, 1e-9);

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

TEST_F(Fabrics, ASwitchsNameStaysTextInDot) {
  write("c.yaml", "cluster: {devices: 2, scale_out: {topology: custom, links: links.csv}}");
  write("links.csv", "from,to,bandwidth\n0,R&D\\1,4 GB/s\n1,R&D\\1,4 GB/s\n");
  answer_of("topology c.yaml --output f.dot");
  EXPECT_THAT(read("f.dot"), HasSubstr(R"("R&amp;D\\1")"));
}

}  // namespace
}  // namespace stepcast::test
