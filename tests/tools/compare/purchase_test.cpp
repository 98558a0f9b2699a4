// Sizes, costs and chances of a purchase, against hand derivations.

#include <fmt/format.h>

#include <cmath>
#include <random>

#include "support/json_results.h"
#include "tools/compare/confidence.h"

namespace stepcast::test {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

// Only the arithmetic takes time, nothing fails, and any number of nodes divides the batch.
const std::string shop = R"(model: {base: llama3-8b, layers: 2}
cluster:
  device: {memory: 1 TiB, memory_bandwidth: 1e6 TB/s, mtbf: 1e12 h, power: 500 W, flops: {bf16: 100 TFLOP/s}}
  scale_up: {size: 4, bandwidth: 1e6 TB/s, latency: 0 us}
  scale_out: {bandwidth: 1e6 TB/s, latency: 0 us}
  power_overhead: 2
  lifetime: 1000 days
training: {seq_len: 1024, global_batch: 48, tokens: 96B, checkpoint_time: 0 s}
parallel: {tp: 1, pp: 1, sp: 1}
software: ideal
purchase: {capital: 100000, power: 13 kW, currency: EUR}
compare:
  - {name: cheap, price_per_device: 5000}
  - {name: dear, price_per_device: 12000, device: {flops: {bf16: 200 TFLOP/s}}}
)";

class Purchase : public testing::Test {
 protected:
  Purchase() {
    write("job.yaml", shop);
    const double flops = answer_of("run job.yaml --set cluster.devices=1")["model_flops"];
    device_days = flops / 100e12 * (96e9 / (48 * 1024)) / 86400;
  }
  static Json rows(const std::string& flags = "") {
    return answer_of("compare job.yaml" + flags)["results"];
  }
  static void expect_close(const Json& value, double expected) {
    EXPECT_NEAR(value.get<double>(), expected, expected / 300);
  }

  Scratch scratch;
  /// The days that one device of 100 TFLOP/s takes.
  double device_days = 0;
};

TEST_F(Purchase, BuysWholeNodesWithinBothLimits) {
  // `cheap`: the money buys 20 and the power feeds 13, so 3 nodes. `dear`: the money buys 8.3.
  const Json all = rows(" --set cluster.price_per_kwh=0.5");
  const Json& dear = all[0];
  const Json& cheap = all[1];
  EXPECT_EQ(dear["devices"], 8);
  EXPECT_EQ(dear["sized_by"], "capital");
  EXPECT_EQ(dear["capital"], 96000);
  EXPECT_EQ(cheap["devices"], 12);
  EXPECT_EQ(cheap["sized_by"], "power");
  expect_close(cheap["power_mw"], 0.012);
  expect_close(dear["days"], device_days / 16);
  // A device-day writes off 12 or 5, and takes 24 kWh at 0.5.
  expect_close(dear["cost"], device_days / 2 * (12 + 12));
  expect_close(cheap["cost"], device_days * (5 + 12));
  // Without energy, `dear` costs 6 for the work of a day of `cheap`.
  expect_close(rows()[1]["break_even_price"], 6000);
  EXPECT_THAT(
      stepcast("compare job.yaml").out,
      testing::AllOf(HasSubstr("bought for EUR 100,000 and draws at most 0.013 MW is 8 x dear"),
                     HasSubstr("If the price of dear is 5% higher, 12 x cheap may beat 4 x dear"),
                     HasSubstr("The cheapest of all is 12 x cheap"),
                     HasSubstr("on hardware for EUR 60,000.")));
}

TEST_F(Purchase, RefusesAPriceWhosePointMayMarkThousands) {
  write("job.yaml", shop);
  EXPECT_THAT(refusal_of("compare job.yaml --set cluster.price_per_device=42.000"),
              HasSubstr("could mark thousands"));
}

TEST_F(Purchase, NamesACommaThatCutsAPriceInBraces) {
  for (const char* price : {"42,000", "42,000.50"}) {
    write("job.yaml", shop + "  - {name: third, price_per_device: " + price + "}\n");
    EXPECT_THAT(refusal_of("compare job.yaml"), HasSubstr("job.yaml:15: a comma cuts '000"));
  }
}

TEST_F(Purchase, JudgesGivenSizesAndRentsByTheSameLimits) {
  write("job.yaml", shop.substr(0, shop.find("  - {name: cheap")) +
                        R"(  - {name: big, devices: 16, price_per_device: 1}
  - {name: rented, price_per_device_hour: 0.5}
  - {name: gold, price_per_device: 30000}
)");
  const Json all = rows();
  // 1,000 days' rent is 12,000, so the capital pays for 8.3.
  EXPECT_EQ(all[0]["name"], "rented");
  EXPECT_EQ(all[0]["devices"], 8);
  EXPECT_EQ(all[0]["lease"], 8 * 12000);
  EXPECT_THAT(stepcast("compare job.yaml").out, HasSubstr("EUR 96,000 to rent for 2.74 years"));
  EXPECT_EQ(all[1]["meets_goal"], false);
  EXPECT_THAT(all[2]["reason"], HasSubstr("allows 3 devices, but they come in units of 4"));
}

TEST_F(Purchase, AddsUpItsJobsAndAppliesEachEntrysKeys) {
  write("job.yaml", shop + R"(  - {name: short, price_per_device: 5000, set: {model.layers: 1}}
jobs:
  - {name: first}
  - {name: second, training: {tokens: 192B}}
)");
  const Json answer = answer_of("compare job.yaml");
  std::map<std::string, Json> by_name;
  for (const Json& row : answer["results"]) by_name[row["name"]] = row;
  expect_close(by_name["cheap"]["days"], 3 * device_days / 12);
  expect_close(by_name["cheap"]["cost"], 3 * device_days * 5);
  EXPECT_LT(by_name["short"]["parameters"], by_name["cheap"]["parameters"]);
  EXPECT_EQ(answer["jobs"].size(), 6);
}

TEST_F(Purchase, NamesWhatItLacks) {
  for (const auto& [text, cause] :
       {std::pair{"  - {name: free}", "'free' has no price_per_device"},
        {"  - {name: both, price_per_device: 1, price_per_device_hour: 1}",
         "either bought or rented"},
        {"  - {name: tpu, base: tpu-v7, price_per_device: 1}", "'tpu' has no device.power"},
        {"  - {name: own, set: {purchase.power: 1 MW}}", "holds for the whole comparison"},
        {"jobs: [{training.tokens: 1T}]", "no name of its own"},
        {"jobs: [{name: a, cluster.devices: 4}]", "describes the cluster"}}) {
    write("job.yaml", shop + text + "\n");
    EXPECT_THAT(refusal_of("compare job.yaml"), HasSubstr(cause));
  }
}

TEST_F(Purchase, ResumesFromTheSearchesThatWereSaved) {
  const std::string whole = stepcast("compare job.yaml --format csv").out;
  {
    const Study study("job.yaml", {});
    SavedSearches interrupted(study, "out");
    interrupted.search(list_cases(study).front().settings(),
                       {.top = 1, .allows_idle_devices = false});
  }
  const Exit resumed = stepcast("compare job.yaml --format csv --out out");
  EXPECT_THAT(resumed.err, HasSubstr("1 search that had been saved"));
  EXPECT_EQ(resumed.out, whole);
  EXPECT_FALSE(std::filesystem::exists("out/compare.journal"));
}

TEST(Checkpoints, TakeTheStatesSizeOverTheStorageRate) {
  const auto seconds = [](std::vector<std::string> changes) {
    changes.insert(changes.end(), {"training.tokens=1B", "model.layers=32"});
    return parse_period(scenario_of(small_job, changes).settings.text("training.checkpoint_time"));
  };
  // Llama 3 8B has 8.03 billion parameters: a bf16 weight, an fp32 copy and two fp32 moments each.
  EXPECT_NEAR(seconds({"cluster.storage_bandwidth=10GB/s"}), 8.03 * 14 / 10, 0.01);
  EXPECT_NEAR(seconds({}), 8.03 * 14 / (8 * 0.125), 0.1);
  EXPECT_EQ(seconds({"training.checkpoint_time=5s"}), 5);
}

TEST(ProbabilityBest, IsThatOfTwoNormalErrors) {
  const auto first = [](const char* other_kin, double shared) {
    return probabilities_of_best(
        {{{.days = 10}, 0.2, shared, "a"}, {{.days = 11}, 0.2, shared, other_kin}}, {})[0];
  };
  const auto below = [](double own_variance) {
    return std::erfc(-std::log(1.1) / std::sqrt(4 * own_variance)) / 2;
  };
  const double variance = std::pow(std::log(1.2) / 1.645, 2);
  EXPECT_NEAR(first("b", 0), below(variance), 0.01);
  EXPECT_NEAR(first("b", 0.1), below(variance - std::pow(std::log(1.1) / 1.645, 2)), 0.01);
  EXPECT_NEAR(first("a", 0), below(0.43 * variance), 0.01);
  EXPECT_EQ(first("b", 0.2), 1);
}

TEST(ProbabilityBest, EqualsASimulationUnderADeadline) {
  const std::vector<UncertainOption> options{{{.days = 28, .cost = 100}, 0.3, 0, "a"},
                                             {{.days = 20, .cost = 110}, 0.1, 0, "b"},
                                             {{.days = 10, .cost = 125}, 0.4, 0, "c"}};
  std::mt19937 random(7);
  std::normal_distribution<> normal;
  constexpr int draws = 50'000;
  std::array<double, 3> wins{};
  for (int draw = 0; draw < draws; ++draw) {
    std::array<double, 3> costs{};
    for (int index = 0; index < 3; ++index) {
      const UncertainOption& option = options[index];
      const double factor = std::pow(1 + option.error, normal(random) / 1.645);
      costs.at(index) =
          option.totals.days * factor > 30 ? HUGE_VAL : option.totals.cost.value() * factor;
    }
    wins.at(std::ranges::min_element(costs) - costs.begin()) += 1.0 / draws;
  }
  EXPECT_THAT(probabilities_of_best(options, {.deadline_days = 30}),
              testing::Pointwise(testing::DoubleNear(0.012), wins));
}

TEST(Benchmarks, GoBackIntoCalibrateAndAreNeverOverwritten) {
  const Scratch scratch;
  write("job.yaml", R"(model: {base: llama3-8b, layers: 4}
training: {seq_len: 2048, global_batch: 64, tokens: 1T}
parallel: {tp: 1, pp: 1, sp: 1}
compare: [{name: New one, base: hgx-h20, devices: 32, price_per_device_hour: 1}]
)");
  const Json row = answer_of("compare job.yaml --out out")["results"][0];
  ASSERT_EQ(row["benchmark_runs"], 5);
  const std::string path = "out/" + row["benchmark_table"].get<std::string>();
  std::string table = read(path);
  for (int run = 1; run <= 5; ++run) {
    const std::string id = fmt::format("1-new-one-{}", run);
    const double seconds = answer_of("run out/benchmarks/" + id + ".yaml")["step_time_s"];
    table.insert(table.find(id + ",") + id.size() + 1, fmt::format("{}", 1.25 * seconds));
  }
  write(path, table);
  ASSERT_EQ(stepcast("calibrate " + path + " --out mine").status, 0);
  const Exit again = stepcast("compare job.yaml --out out");
  EXPECT_THAT(again.err, HasSubstr("is kept as it was"));
  EXPECT_EQ(read(path), table);

  write("job.yaml", read("job.yaml") + "software: mine/software.yaml\n");
  const Json measured = answer_of(
      "compare job.yaml",
      {"--set", "compare=[{name: x, base: mine/cluster.yaml, devices: 32}]"})["results"][0];
  EXPECT_NEAR(measured["days"].get<double>() / row["days"].get<double>(), 1.25, 0.06);
  EXPECT_LT(measured["days_high"].get<double>() / measured["days"].get<double>(), 1.2);
  EXPECT_FALSE(measured.contains("benchmark_runs"));
}

TEST_F(Purchase, AChangeOfWinnerCountsWholeNodes) {
  write("job.yaml",
        shop.substr(0, shop.find("purchase:")) +
            "purchase.capital: 100000\ncompare:\n- {name: cheap, price_per_device: 6000}\n"
            "- {name: dear, price_per_device: 9000, device.flops.bf16: 190 TFLOP/s}\n");
  // 8 of `dear` do the work of 15.2 `cheap`. Of those, 16 become 12 above a price of 6,250.
  EXPECT_THAT(stepcast("compare job.yaml").out, HasSubstr("If the price of cheap is 5% higher"));
}

TEST_F(Purchase, BuysNoNodeThatTheJobCannotUse) {
  const Json all = rows(" --set training.global_batch=4 --set training.tokens=1B");
  EXPECT_EQ(all[0]["devices"], 4);
  EXPECT_EQ(all[0]["capital"], 4 * 12000);
  EXPECT_EQ(all[0]["sized_by"], "jobs");
}

TEST_F(Purchase, RentCountsAgainstTheCapital) {
  // 4 devices for 1,000 days cost 96,000 at 1 an hour.
  const auto meets_goal = [](const std::string& price) {
    return answer_of("compare job.yaml",
                     {"--set", "compare=[{name: a, devices: 4, price_per_device_hour: " + price +
                                   "}]"})["results"][0]["meets_goal"];
  };
  EXPECT_EQ(meets_goal("1"), true);
  EXPECT_EQ(meets_goal("1.1"), false);
  EXPECT_THAT(stepcast("compare job.yaml",
                       {"--set", "compare=[{name: a, devices: 4, price_per_device_hour: 1.1}]"})
                  .out,
              HasSubstr("over the capital"));
  EXPECT_THAT(stepcast("compare job.yaml", {"--set", "compare=[{name: a, devices: 4}]"}).err,
              HasSubstr("which purchase.capital needs"));
}

TEST(Chances, TheDearerOfTwoQuotesForOneClusterNeverWins) {
  const auto quote = [](double cost) {
    return UncertainOption{
        .totals = {.days = 1, .cost = cost}, .error = 0.3, .steps = {Duration(5)}};
  };
  EXPECT_THAT(probabilities_of_best({quote(100), quote(105)}, {.deadline_days = 100}),
              testing::ElementsAre(1, 0));
}

TEST(PurchaseSize, ASmallTorusComesInPowersOfTwo) {
  const auto bought = [](double limit) {
    return PurchaseSize{.by_capital = limit, .unit = 256, .has_slices = true}.devices();
  };
  EXPECT_EQ(bought(3), 0);
  EXPECT_EQ(bought(175), 128);
  EXPECT_EQ(bought(700), 512);
}

}  // namespace
}  // namespace stepcast::test
