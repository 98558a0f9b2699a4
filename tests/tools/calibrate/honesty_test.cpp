// What `calibrate` leaves alone: keys that its data can't tell apart, and the user's files.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/json_results.h"

namespace stepcast::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string site_job =
    "model: {base: llama3-8b, layers: 4}\ncluster: dgx-h100\n"
    "training: {seq_len: 4096, global_batch: 64}\n";

/// Runs at each dp, so many times as slow as on the preset with the `truth`.
void write_site_runs(const std::vector<int>& sizes, double factor,
                     const std::vector<std::string>& truth = {}) {
  std::string table =
      "model.base,model.layers,cluster.base,training.seq_len,training.global_batch,parallel.dp,"
      "measured.step_time_s\n";
  for (const int dp : sizes) {
    const Prediction real = predict(site_job + fmt::format("parallel: {{dp: {}}}", dp), truth);
    table += fmt::format("llama3-8b,4,dgx-h100,4096,64,{},{}\n", dp, factor * real.step_seconds);
  }
  write("runs.csv", table);
}

/// By key, of those that moved.
std::map<std::string, std::string> moved_costs(const Exit& exit) {
  std::map<std::string, std::string> moved;
  const nlohmann::json answer = nlohmann::json::parse(exit.out);
  for (const auto& cost : answer["costs"]) {
    if (cost["before"] != cost["after"]) moved[cost["key"]] = cost["after"];
  }
  return moved;
}

TEST(CalibrateHonestly, OneSlowRunBlamesNoHardware) {
  const Scratch scratch;
  write_site_runs({64}, 1.3);
  const Exit exit = stepcast("calibrate runs.csv --format json");
  const auto moved = moved_costs(exit);
  EXPECT_FALSE(moved.empty());
  for (const auto& [key, value] : moved)
    EXPECT_TRUE(key.starts_with("software.") && key.ends_with("_speed")) << key;
  EXPECT_THAT(exit.err, HasSubstr("can't tell cluster.scale_out.efficiency from other costs"));
  EXPECT_THAT(exit.err, HasSubstr("add nccl-tests"));
}

TEST(CalibrateHonestly, RunsInOneNodeAndAcrossSeveralShowASlowNetwork) {
  const Scratch scratch;
  write_site_runs({8, 16, 64}, 1, {"cluster.scale_out.efficiency=0.2"});
  const auto moved = moved_costs(stepcast("calibrate runs.csv --format json"));
  EXPECT_NEAR(std::stod(moved.at("cluster.scale_out.efficiency")), 0.2, 0.02);
  EXPECT_FALSE(moved.contains("cluster.scale_up.efficiency"));
}

TEST(CalibrateHonestly, ASmallCollectiveSaysNothingOfBandwidth) {
  const Scratch scratch;
  write("t.csv", "collective,ranks,nodes,bytes,time_us\nall_gather,16,2,65536,200\n");
  const auto moved = moved_costs(stepcast("calibrate t.csv --cluster dgx-h100 --format json"));
  EXPECT_THAT(moved, testing::ElementsAre(testing::Key("cluster.scale_out.overhead")));
}

TEST(CalibrateHonestly, AMeasurementThatTheFitWorsensIsNamed) {
  const Scratch scratch;
  write("c.yaml", "cluster: dgx-h100");
  // The third is as predicted, and the others, on the same links, take twice as long.
  std::string table = "collective,ranks,nodes,bytes,time_us\n";
  for (const int gb : {1, 2, 3, 4, 5}) {
    const double seconds = answer_of(
        fmt::format("collective c.yaml --kind all_to_all --ranks 16 --bytes {}GB", gb))["time_s"];
    table += fmt::format("all_to_all,16,2,{} GB,{} s\n", gb, seconds * (gb == 3 ? 1 : 2));
  }
  write("t.csv", table);
  EXPECT_THAT(stepcast("calibrate t.csv --cluster dgx-h100").err,
              testing::ContainsRegex("makes 1 of 5 measurements worse.*t.csv:4 from .0% to \\+"));
}

class CalibratedFiles : public testing::Test {
 protected:
  CalibratedFiles() {
    write("t.csv", "m,n,k,time_us\n64,64,64,5\n");
    answer_of(command);
  }

  Scratch scratch;
  const std::string command = "calibrate t.csv --cluster dgx-h100 --out mine";
};

TEST_F(CalibratedFiles, AnEditedOneIsNeverReplaced) {
  for (const std::string name : {"mine/cluster.yaml", "mine/software.yaml"}) {
    const std::string written = read(name);
    std::string changed = written;
    changed[changed.find_first_of("123456789", changed.find('\n'))] = '0';
    for (const std::string& edited : {written + "# mine\n", changed}) {
      write(name, edited);
      EXPECT_THAT(refusal_of(command), HasSubstr(name + " was edited"));
      EXPECT_EQ(read(name), edited);
    }
    write(name, written);
  }
  EXPECT_THAT(stepcast(command).err, HasSubstr("replaced the earlier"));
  EXPECT_EQ(scratch.files().size(), 3U);
}

TEST_F(CalibratedFiles, OneWithoutAChecksumIsKeptBesideItsReplacement) {
  const std::string earlier =
      "# Written by `stepcast calibrate`. Name this file under `cluster:` in a config.\nname: a\n";
  write("mine/cluster.yaml", earlier + "# mine\n");
  EXPECT_THAT(refusal_of(command), HasSubstr("would be lost"));
  write("mine/cluster.yaml", earlier);
  write("mine/cluster.yaml.bak", "mine");
  EXPECT_THAT(stepcast(command).err, HasSubstr("kept as mine/cluster.yaml.bak2"));
  EXPECT_EQ(read("mine/cluster.yaml.bak"), "mine");
  EXPECT_EQ(read("mine/cluster.yaml.bak2"), earlier);
  EXPECT_THAT(read("mine/cluster.yaml"), Not(HasSubstr("name: a\n")));
}

}  // namespace
}  // namespace stepcast::test
