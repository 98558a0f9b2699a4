// How tokens reach their experts, and what hides their journey.

#include "collectives/dispatch.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <iostream>
#include <map>
#include <random>
#include <set>

#include "core/csv_table.h"
#include "core/statistics.h"
#include "support/json_results.h"
#include "support/printers.h"

namespace stepcast::test {
namespace {

using Changed = std::vector<std::string>;

/// Four of DeepSeek-V3's expert layers on eight nodes, with hardly any embedding or head.
const std::string deepseek_layers = R"(
model: {base: deepseek-v3, layers: 4, dense_layers: 0, mtp_layers: 0, vocab: 128}
cluster: {base: dgx-h800, devices: 64}
training: {seq_len: 4096, global_batch: 256}
parallel: {ep: 64}
)";
const std::string any_nodes = " --set model.router.groups=1 --set model.router.top_groups=1";
/// One copy of a rank's tokens.
constexpr double token_bytes = 4096.0 * 7168 * 2;

TEST(Dispatch, UniformRoutingReachesTheDerivedNumberOfGroups) {
  // G (1 - C(E - E/G, k) / C(E, k)), for 256 experts and the top 8.
  const TokenDispatch dispatch{Dispatcher::deepep, 256, 8, 1, 1};
  EXPECT_NEAR(8 * share_reaching(dispatch, 8), 5.29, 0.005);
  EXPECT_NEAR(32 * share_reaching(dispatch, 32), 7.27, 0.005);
  EXPECT_NEAR(64 * share_reaching(dispatch, 64), 7.68, 0.005);
}

TEST(Dispatch, LimitedRoutingAgreesWithDrawingTheExperts) {
  constexpr int tokens = 20'000;
  std::mt19937 random(
      1);  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed): repeatable
  for (const int parts : {2, 8, 64}) {
    std::vector<int> groups{0, 1, 2, 3, 4, 5, 6, 7};
    double reached = 0;
    for (int token = 0; token < tokens; ++token) {
      std::ranges::shuffle(groups, random);
      std::set<int> experts;
      while (experts.size() < 8)
        experts.insert(groups[random() % 4] * 32 + static_cast<int>(random() % 32));
      std::set<int> homes;
      for (const int expert : experts) homes.insert(expert * parts / 256);
      reached += static_cast<double>(homes.size());
    }
    EXPECT_NEAR(parts * share_reaching({Dispatcher::deepep, 256, 8, 8, 4}, parts), reached / tokens,
                0.02)
        << parts;
  }
}

TEST(Dispatch, ATokenCrossesEachTierOnceForEachPlaceThatNeedsIt) {
  const Scratch scratch;
  write("job.yaml", deepseek_layers + "software: ideal");
  // At 1 GB/s, a tier's time tells its bytes.
  const auto copies_on = [](const std::string& tier, const std::string& how) {
    const double seconds = answer_of(fmt::format(
        "collective job.yaml --kind all_to_all --bytes {} {} --set cluster.{}.bandwidth=1GB/s{}",
        static_cast<std::int64_t>(8 * token_bytes), how, tier, any_nodes))["time_s"];
    return seconds * 1e9 / token_bytes;
  };
  // An eighth of the nodes, and of a node's ranks, are the sender's own.
  EXPECT_NEAR(copies_on("scale_out", "--dispatcher deepep"), 5.29 * 7 / 8, 0.01);
  EXPECT_NEAR(copies_on("scale_up", "--dispatcher deepep"), 7.68 * 7 / 8, 0.01);
  EXPECT_NEAR(copies_on("scale_out", "--algorithm direct"), 8.0 * 7 / 8, 0.01);
}

double bytes_over_ep(const Changed& changes) {
  const Prediction prediction = predict(deepseek_layers, changes);
  double bytes = 0;
  for (const CommunicationTotal& total : communication_totals(prediction.step.program, 0))
    bytes += total.axis == "ep" ? static_cast<double>(total.bytes.count()) : 0;
  // For each layer and micro-batch, in copies of a rank's tokens.
  return bytes / 16 / token_bytes;
}

TEST(Dispatch, EachKindMovesItsOwnSize) {
  // Out and back in both passes. The gates add less than a hundredth.
  EXPECT_NEAR(bytes_over_ep({}), 4 * 8, 0.01);
  EXPECT_NEAR(bytes_over_ep({"software.dispatcher=allgather", "parallel.ep=8"}),
              4 * 8 + 2 * 8 * 256.0 / 7168, 0.01);
  EXPECT_NEAR(bytes_over_ep({"software.dispatcher=deepep", "software.dispatch_precision=fp8",
                             "training.precision=fp8"}),
              2 * 8 + 2 * 8 * (1 + 4.0 / 128) / 2, 0.01);
}

/// Of one exchange, which sends each token to 8 experts.
double exchange_seconds(double bytes_of_one_copy, const std::string& options) {
  const Scratch scratch;
  write("job.yaml", deepseek_layers);
  return answer_of(fmt::format("collective job.yaml --kind all_to_all --bytes {} {}",
                               static_cast<std::int64_t>(8 * bytes_of_one_copy),
                               options))["time_s"];
}

/// With a scale of 4 bytes for 128 values.
constexpr double fp8_token_bytes = 4096.0 * 7168 * (1 + 4.0 / 128);

/// Prints the figure that the accuracy page gives.
double shown_error(const std::string& what, double predicted, double measured) {
  std::cout << fmt::format("{}: {:+.1f}%\n", what, 100 * (predicted / measured - 1));
  return predicted / measured - 1;
}

TEST(Dispatch, PublishedTimingsAreMet) {
  const std::string path = STEPCAST_SOURCE_DIR "/../shared/measured/frontier/dispatch.csv";
  if (!std::filesystem::exists(path)) GTEST_SKIP() << "../shared is absent";
  const CsvTable table = CsvTable::read(path, {"time_us"});
  // The table doesn't say whether a token is limited to four of eight groups.
  for (const std::string& routing : {any_nodes, std::string()}) {
    std::vector<double> errors;
    for (const CsvTable::Row& row : table.rows()) {
      const double seconds = exchange_seconds(
          2 * row.positive("tokens_per_rank") * row.positive("hidden"),
          fmt::format(
              "--set cluster.base={} --ranks {}{}{}", row.text("cluster.base"), row.text("ep"),
              row.text("dispatcher") == "hybridep" ? " --dispatcher hybridep" : "", routing));
      errors.push_back(std::abs(seconds * 1e6 / row.positive("time_us") - 1));
    }
    ASSERT_EQ(errors.size(), 32);
    EXPECT_LE(shown_error("median" + routing, 1 + median(errors), 1), 0.15);
  }
}

// DeepEP's docs/legacy.md at dd758ca. It dispatches in fp8, to at most four nodes. A rate counts a
// token once for each node that it reaches, or on one node for each rank, and includes its own.
TEST(Dispatch, DeepEpsPublishedRatesAreMet) {
  for (const auto& [ranks, rate] : {std::pair{8, 153e9}, {16, 43e9}, {32, 58e9}, {64, 51e9}}) {
    const int nodes = ranks / 8;
    const int places = nodes == 1 ? ranks : std::min(nodes, 4);
    const double eligible = nodes > 4 ? 256.0 * 4 / nodes : 256;
    double misses = 1;
    for (int draw = 0; draw < 8; ++draw)
      misses *= (eligible - eligible / places - draw) / (eligible - draw);
    const double seconds = exchange_seconds(
        fp8_token_bytes,
        fmt::format("--dispatcher deepep --ranks {}{}", ranks, nodes > 4 ? "" : any_nodes));
    const double predicted = fp8_token_bytes * places * (1 - misses) / seconds;
    EXPECT_NEAR(shown_error(fmt::format("ep {}", ranks), predicted, rate), 0, 0.15);
  }
}

// The next three tests take their times from train.json of deepseek-ai/profile-data.
const std::string deepseeks_stack = R"(
model: {base: deepseek-v3, layers: 4, dense_layers: 0, mtp_layers: 0, vocab: 128}
cluster: {base: dgx-h800, devices: 64}
training: {seq_len: 4096, global_batch: 512, precision_recipe: blockwise, recompute: selective,
           recompute_modules: [layernorm, mla_up_proj, moe_act]}
parallel: {ep: 64}
software: {dispatcher: deepep, dispatch_precision: fp8, ep_overlap: true}
)";

TEST(Dispatch, APairOfDeepSeeksLayersTakesAsLongAsInItsProfile) {
  const double of_16_pairs = predict(deepseeks_stack).step_seconds -
                             predict(deepseeks_stack, {"training.global_batch=256"}).step_seconds;
  EXPECT_NEAR(shown_error("pair", of_16_pairs / 16, 32.3e-3), 0, 0.1);
}

TEST(Dispatch, EachPartOfDeepSeeksLayerComputesAsLongAsInItsProfile) {
  const Prediction prediction = predict(deepseeks_stack);
  std::map<std::string, bool> is_of_experts;
  for (const Block& block : prediction.step.program.blocks) {
    for (const Task& task : block.tasks) {
      if (std::holds_alternative<Kernel>(task.work)) is_of_experts[task.name] |= task.of_experts;
    }
  }
  const Scratch scratch;
  write("job.yaml", deepseeks_stack);
  answer_of("run job.yaml --trace step.json");
  const nlohmann::json trace = nlohmann::json::parse(read("step.json"));
  std::map<std::string, double> micros;
  for (const nlohmann::json& event : trace.at("traceEvents")) {
    const std::string name = event.value("name", "");
    if (event["ph"] != "X" || name == "adam" || !is_of_experts.contains(name)) continue;
    const bool is_backward = name.find("grad") != std::string::npos || name.ends_with(".again");
    const std::string pass = is_backward ? "B" : "F";
    // The profile's matmuls suggest that it counts the shared expert with attention.
    const std::string part = is_of_experts.at(name) ? "mlp " : "attn ";
    micros[part + (name.ends_with(".wgrad") ? "W" : pass)] += event["dur"].get<double>();
  }
  const std::map<std::string, double> measured{{"attn F", 4370}, {"attn B", 9340}, {"attn W", 2390},
                                               {"mlp F", 4600},  {"mlp B", 5310},  {"mlp W", 5060}};
  // Eight micro-batches pass through four layers.
  for (const auto& [part, time] : measured)
    EXPECT_NEAR(shown_error(part, micros[part] / 32, time), 0, 0.25);
}

// Its routing was made even, in a way that it doesn't state. These times fit a token that may reach
// any node, and not one that is limited to four.
TEST(Dispatch, DeepSeeksTransfersTakeAtMostHalfAgainAsLongBesideCompute) {
  for (const auto& [bytes, measured] : {std::pair{fp8_token_bytes, 4.35e-3},
                                        {token_bytes, 5.99e-3},
                                        {fp8_token_bytes, 3.41e-3},
                                        {token_bytes, 6.37e-3}}) {
    const double limited = exchange_seconds(bytes, "--dispatcher deepep");
    const double unlimited = exchange_seconds(bytes, "--dispatcher deepep" + any_nodes);
    EXPECT_LT(shown_error("four nodes", limited, measured),
              shown_error("any node", unlimited, measured));
    EXPECT_THAT(measured / unlimited, testing::AllOf(testing::Ge(1), testing::Le(1.5)));
  }
}

TEST(Dispatch, DeepSeeksOwnLayoutFitsAndTakesItsPublishedHours) {
  const nlohmann::json result = answer_of(
      "run deepseek-v3 --set cluster=dgx-h800 --set training.expert_load=natural --set "
      "training.tokens=1T");
  EXPECT_EQ(result["fits"], true);
  EXPECT_NEAR(result["device_hours"], 180'000, 0.15 * 180'000);
}

TEST(ExpertOverlap, PairedPassesExposeOnlyTheFirstAndLastExchanges) {
  const auto more_exposed = [](const std::string& overlap) {
    const auto with = [&](const std::string& batch) {
      return predict(deepseek_layers,
                     {"software.dispatcher=hybridep", "parallel.ep=8", "software.dp_overlap=false",
                      "training.global_batch=" + batch, "software.ep_overlap=" + overlap})
          .overall.times.exposed_comm;
    };
    return with("512") - with("256");
  };
  EXPECT_GT(more_exposed("false"), 16 * 4 * token_bytes / 200e9);
  EXPECT_LT(more_exposed("true"), more_exposed("false") / 20);
}

/// Nothing on the way back needs the router's two gradient matmuls, so it hides them too.
constexpr double routers_backward = 16 * 4 * 4096 * 7168.0 * 256 / 989e12;

TEST(ExpertOverlap, TheSharedExpertHidesAtMostItsOwnTime) {
  const auto seconds = [](const std::string& overlap) {
    return predict(deepseek_layers, {"software=ideal", "cluster.device.memory_bandwidth=1e6 TB/s",
                                     "software.shared_expert_overlap=" + overlap})
        .step_seconds;
  };
  // The exchanges are longer, so they hide all three passes of its three matrices.
  EXPECT_NEAR(seconds("false") - seconds("true"),
              16 * 6 * 4096 * 3.0 * 7168 * 2048 / 989e12 + routers_backward, 2e-5);
}

TEST(ExpertOverlap, DelayedWeightGradientsRunBesideTheWayBack) {
  const auto seconds = [](const std::string& delay) {
    return predict(deepseek_layers, {"software=ideal", "cluster.device.memory_bandwidth=1e6 TB/s",
                                     "software.delay_wgrad=" + delay})
        .step_seconds;
  };
  EXPECT_NEAR(seconds("false") - seconds("true"),
              16 * 2 * 4096 * 8 * 3.0 * 7168 * 2048 / 989e12 + routers_backward, 2e-5);
}

TEST(ExpertOverlap, HybridShardingKeepsAShardOfEachExpertInEachGroup) {
  const auto state = [](const std::string& group) {
    return predict(deepseek_layers,
                   {"parallel.ep=8", "parallel.zero=1", "parallel.zero_group=" + group})
        .step.program.stages[0]
        .resident[MemoryKind::optimizer];
  };
  EXPECT_EQ(state("16"), state("64") * 4);
}

}  // namespace
}  // namespace stepcast::test
