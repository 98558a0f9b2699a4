#include <fmt/format.h>

#include "support/json_results.h"

namespace stepcast::test {
namespace {

using Json = nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;

// Only the arithmetic takes time. So `fast` needs half the days of `slow`, at 3 times its price,
// and `middle` 2/3 of them, at 1.8 times: the costs are as 1 (slow), 1.2 (middle) and 1.5 (fast).
const std::string three_clusters = R"(model: {base: llama3-8b, layers: 2}
cluster:
  devices: 1
  device: {memory: 80 GiB, memory_bandwidth: 1e6 TB/s, mtbf: 1e12 h}
training: {seq_len: 1024, global_batch: 2, tokens: 100B, checkpoint_time: 0 s}
software: ideal
compare:
  - {name: slow, device: {flops: {bf16: 100 TFLOP/s}}, price_per_device_hour: 1}
  - {name: tiny, device: {flops: {bf16: 900 TFLOP/s}, memory: 1 MiB}, price_per_device_hour: 1}
  - {name: fast, device: {flops: {bf16: 200 TFLOP/s}}, price_per_device_hour: 3}
  - {name: middle, device: {flops: {bf16: 150 TFLOP/s}}, price_per_device_hour: 1.8}
cluster.scale_out: {bandwidth: 1 GB/s, latency: 0 us}
)";

class Compare : public testing::Test {
 protected:
  Compare() {
    write("job.yaml", three_clusters);
    const double flops =
        answer_of("run job.yaml --set cluster.device.flops.bf16=1TFLOPS")["model_flops"];
    slow_days = flops / 100e12 * (100e9 / 2048) / 86400;
  }

  /// In multiples of what `slow` takes. 0 is none.
  [[nodiscard]] std::string with_goal(double deadline, double budget) const {
    return "compare job.yaml" +
           (deadline > 0 ? fmt::format(" --set training.deadline={}d", deadline * slow_days) : "") +
           (budget > 0 ? fmt::format(" --set training.budget={:.0f}", budget * slow_days * 24)
                       : "");
  }

  static std::vector<std::string> order(const std::string& command) {
    return column_of<std::string>(answer_of(command), "name");
  }

  Scratch scratch;
  double slow_days = 0;
};

TEST_F(Compare, WithoutAGoalTheFastestIsFirst) {
  const Json answer = answer_of("compare job.yaml");
  EXPECT_THAT(column_of<std::string>(answer, "name"),
              ElementsAre("fast", "middle", "slow", "tiny"));
  EXPECT_NEAR(answer["results"][0]["days"].get<double>() / slow_days, 0.5, 0.005);
  EXPECT_NEAR(answer["results"][0]["cost"].get<double>() / (slow_days * 24), 1.5, 0.015);
  EXPECT_EQ(answer["results"][3]["status"], "out_of_memory");
  const std::string text = stepcast("compare job.yaml").out;
  EXPECT_THAT(text, HasSubstr("The fastest option is 1 x fast."));
  EXPECT_THAT(text, HasSubstr("The cheapest of all is 1 x slow"));
}

TEST_F(Compare, ADeadlinePicksTheCheapestAndABudgetTheFastest) {
  EXPECT_THAT(order(with_goal(1.1, 0)), ElementsAre("slow", "middle", "fast", "tiny"));
  EXPECT_THAT(order(with_goal(0.7, 0)), ElementsAre("middle", "fast", "slow", "tiny"));
  EXPECT_THAT(order(with_goal(0, 1.3)), ElementsAre("middle", "slow", "fast", "tiny"));
  EXPECT_THAT(column_of<bool>(answer_of(with_goal(0.7, 1.3)), "meets_goal"),
              ElementsAre(true, false, false, false));
  EXPECT_THAT(stepcast(with_goal(0.7, 0)).out,
              HasSubstr("The cheapest option that is done within"));
  EXPECT_THAT(stepcast(with_goal(0.4, 0)).out,
              testing::ContainsRegex("No option is done within .* The nearest is 1 x fast"));
}

TEST(CompareSizes, EachIsAtTheLayoutThatASearchFinds) {
  const Scratch scratch;
  write("job.yaml", small_job +
                        "training.tokens: 1B\ncompare:\n"
                        "- {name: a, base: dgx-a100, devices: [2, 4]}\n- dgx-h200");
  const Json answer = answer_of("compare job.yaml --out results");
  EXPECT_THAT(column_of<int>(answer, "devices"), ElementsAre(8, 4, 2));
  for (const Json& row : answer["results"]) {
    const Json alone = answer_of(
        fmt::format("search job.yaml --top 1 --set cluster={} --set cluster.devices={}",
                    row["name"] == "a" ? "dgx-a100" : "dgx-h200", row["devices"].get<int>()));
    EXPECT_EQ(row["days"], alone["results"][0]["days"]);
  }
  EXPECT_EQ(answer_of("run results/config.yaml")["days"], answer["results"][0]["days"]);
  // The config's own cluster is no part of one that names a base.
  EXPECT_EQ(answer_of("compare job.yaml --set cluster=dgx-v100")["results"], answer["results"]);
}

TEST(CompareSizes, WhatHoldsForTheSiteHoldsForEveryCluster) {
  const Scratch scratch;
  write("job.yaml", small_job + R"(training.tokens: 100B
cluster.device.mtbf: 100 h
cluster.power_overhead: 1.5
cluster.price_per_kwh: 0.5
compare:
- {name: a, price_per_device_hour: 1}
- {name: b, base: dgx-h100, price_per_device_hour: 1})");
  const Json rows = answer_of("compare job.yaml")["results"];
  EXPECT_EQ(rows[0]["cost"], rows[1]["cost"]);
  // 700 W x 1.5 at 0.5 a kWh.
  EXPECT_NEAR(rows[1]["cost"].get<double>() / rows[1]["device_hours"].get<double>(), 1.525, 1e-9);
}

TEST(CompareSizes, TheTextShowsAllThatTheSearchChose) {
  const Scratch scratch;
  write("job.yaml", R"(model: {base: llama3-8b, layers: 2}
training: {seq_len: 8192, global_batch: 128, tokens: 1B, micro_batch: 4}
parallel: {tp: 2, pp: 1, sp: 1, sequence_parallel: false}
search: {training.precision: [bf16, fp8]}
compare: [{name: "007", base: dgx-h100, devices: 8}])");
  EXPECT_THAT(stepcast("compare job.yaml").out,
              testing::ContainsRegex("8 x 007 .*no sequence_parallel, .*precision fp8"));
}

TEST(CompareSizes, DevicesThatIdleInARackAreNamed) {
  const Scratch scratch;
  write("job.yaml", R"(model: {base: llama3-8b, layers: 2}
training: {seq_len: 2048, global_batch: 128, tokens: 1B}
parallel: {dp: 128, tp: 1, pp: 1, sp: 1}
compare: [{name: racks, base: gb200-nvl72, devices: 128}])");
  // Two racks of 72, with 64 in use in each.
  EXPECT_THAT(stepcast("compare job.yaml").out, HasSubstr("groups whole: 16 for 128 x racks."));
}

TEST(CompareInput, IsRefusedAtItsPlace) {
  const Scratch scratch;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "nothing under `compare:`"},
      {"compare: {a: dgx-h100}", "job.yaml:4: compare must be a list"},
      {"compare: [dgx-h100]", "training.tokens is missing"},
      {"compare:\n- dgx-h100\n- dgx-h100", "job.yaml:6: two clusters are called 'dgx-h100'"},
      {"compare:\n- {devices: 8}", "job.yaml:5: this cluster has no name"},
      {"compare:\n- name: a\n  price: 2", "job.yaml:6: cluster.price is not a known key"},
      {"compare:\n- {name: a, devices: [8, many]}", "job.yaml:5: cluster.devices is 'many'"},
      {"compare: [dgx-h100]\ntraining.budget: 1M", "which training.budget needs"},
      {"compare: [{name: a, devices: 7}]\ntraining.tokens: 1B\nparallel.tp: 8",
       "job.yaml:4: for 'a', no layout on 7 devices is legal"}};
  for (const auto& [lists, message] : cases) {
    write("job.yaml", small_job + lists);
    EXPECT_THAT(refusal_of("compare job.yaml --out results"), HasSubstr(message));
  }
  EXPECT_FALSE(std::filesystem::exists("results"));
}

}  // namespace
}  // namespace stepcast::test
