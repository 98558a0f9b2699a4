// How tokens reach their experts, and what hides their journey.

#include "collectives/dispatch.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>
#include <set>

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

// deepseek-ai/profile-data, train.json: a forward and a backward layer take 32.3 ms together.
TEST(Dispatch, APairOfDeepSeeksLayersTakesAsLongAsInItsProfile) {
  const auto seconds = [](const std::string& batch) {
    return predict(deepseek_layers,
                   {"training.precision_recipe=blockwise", "training.recompute=selective",
                    "training.recompute_modules=[layernorm, mla_up_proj, moe_act]",
                    "software.dispatcher=deepep", "software.dispatch_precision=fp8",
                    "software.ep_overlap=true", "training.global_batch=" + batch})
        .step_seconds;
  };
  EXPECT_NEAR((seconds("512") - seconds("256")) / 16, 32.3e-3, 3.23e-3);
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
