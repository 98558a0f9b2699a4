// What a search tunes besides the layout.

#include <fmt/format.h>

#include <cstdlib>
#include <random>

#include "support/json_results.h"
#include "tools/search/refine.h"

namespace stepcast::test {
namespace {

using Json = nlohmann::json;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const std::string small_experts =
    "model: {base: qwen3-30b-a3b, layers: 4, experts: 16, vocab: 8000}\n"
    "cluster: {base: dgx-h100, devices: 16}\ntraining: {seq_len: 2048, global_batch: 64}\n"
    "parallel: {tp: 1, sp: 1, ep: 16}\n";

Json winner_of(const std::string& flags = "") {
  return answer_of("search job.yaml --top 1" + flags)["results"].at(0);
}

std::vector<std::string> tuned_by(const std::string& flags) {
  return winner_of(flags)["tuned_keys"];
}

/// On hardware and software that have the features, with memory so tight that policies matter.
void write_tunable_problem(unsigned seed) {
  std::mt19937 random(seed);
  const auto any = [&](const std::vector<std::string>& values) {
    return values[random() % values.size()];
  };
  std::string job = "model: {family: llama, hidden: 2048, heads: 8, vocab: 8000}\n";
  job += any({"", "model: {experts: 8, top_k: 2, expert_ffn_hidden: 2048}\n"});
  job += any({"cluster.base: dgx-h100\n",
              "cluster.base: gb200-nvl72\ntraining.precision_recipe: mxfp8\n",
              "cluster.base: dgx-b200\nsoftware: torchtitan\n", "cluster.base: mi355x\n",
              "cluster.base: tpu-v7\n"});
  job += "model.layers: " + any({"4", "6"});
  job += "\ncluster.devices: " + any({"4", "6"});
  job += "\ncluster.scale_up.size: " + any({"2", "4"});
  job += "\ntraining.seq_len: " + any({"2048", "4096"});
  job += "\ntraining.batch_tolerance: " + any({"0", "0.3"});
  job += "\ntraining.global_batch: 12\nsearch: {training.micro_batch: [1, 2]}\n";
  write("job.yaml", job);
  const Json plain = answer_of("run job.yaml --set parallel.zero=3");
  const double memory =
      plain["peak_memory_gib"].get<double>() -
      plain["peak_reserved_gib"].get<double>() * std::stod(any({"0", "0.15", "0.3"}));
  write("job.yaml", fmt::format("{}cluster.device.memory: {} GiB\n", job, memory / 0.95));
}

// ZeRO 3 gathers the weights for each micro-batch, here over a network so slow that nothing else
// matters. So one micro-batch of 16 x 4,096 tokens beats two, although it has to recompute to fit.
TEST(Features, TryMicroBatchesAboveTheListedOnesWithTheirOwnRecomputation) {
  const Scratch scratch;
  write("job.yaml", R"(model: {base: llama3-8b, layers: 8, vocab: 1024}
cluster: {base: dgx-h100, devices: 2, scale_up.bandwidth: 1 GB/s, device.memory: 70 GiB}
training: {seq_len: 4096, global_batch: 32}
parallel: {dp: 2, zero: 3}
software.tunes: none)");
  EXPECT_EQ(answer_of("run job.yaml --set training.micro_batch=8")["fits"], true);
  EXPECT_EQ(answer_of("run job.yaml --set training.micro_batch=16")["fits"], false);
  const Json winner = winner_of();
  EXPECT_EQ(winner["micro_batch"], 16);
  EXPECT_EQ(winner["recompute"], "full");
}

TEST(Features, LeaveTheSearchEqualToTheExhaustiveOne) {
  const Scratch scratch;
  const char* asked = std::getenv("STEPCAST_SEARCH_PROBLEMS");
  const int problems = asked != nullptr ? std::stoi(asked) : 8;
  int tuned = 0;
  for (int seed = 1; seed <= problems; ++seed) {
    write_tunable_problem(seed);
    const Json pruned = answer_of("search job.yaml")["results"];
    ASSERT_EQ(pruned, answer_of("search job.yaml --exhaustive")["results"]) << read("job.yaml");
    for (const Json& row : pruned) {
      tuned += row["tuned_keys"].empty() ? 0 : 1;
      EXPECT_THAT(row["warnings"].dump(), Not(HasSubstr("can't launch"))) << read("job.yaml");
    }
  }
  EXPECT_GT(tuned, problems);
}

TEST(Features, ComeCloseToTheBestOfAllTheirCombinations) {
  const Scratch scratch;
  write("job.yaml", small_experts);
  const double tuned = winner_of()["step_time_s"];
  write("job.yaml", small_experts + R"(search:
  software.dispatcher: [alltoall, deepep, hybridep]
  software.ep_overlap: [false, true]
  software.cuda_graphs: [none, [attn, moe_router, moe_preprocess]]
)");
  EXPECT_LE(tuned, 1.01 * winner_of()["step_time_s"].get<double>());
  write("job.yaml", small_experts);
  EXPECT_LT(tuned, 0.97 * winner_of(" --set software.tunes=none")["step_time_s"].get<double>());
}

TEST(Features, AreOnlyThoseOfTheFrameworkAndTheDevice) {
  const Scratch scratch;
  write("job.yaml", small_experts);
  const auto text = [](const std::string& flags) { return Json(tuned_by(flags)).dump(); };
  EXPECT_THAT(text(""), HasSubstr("ep\""));
  EXPECT_THAT(text(" --set cluster=dgx-a100"), Not(HasSubstr("dispatcher")));
  EXPECT_THAT(text(" --set cluster=tpu-v7"),
              Not(testing::ContainsRegex("dispatcher|graphs|overlap")));
  EXPECT_THAT(tuned_by(" --set software=torchtitan"), Contains("software.compile=true"));
  EXPECT_THAT(tuned_by(" --set software=nanotron"), IsEmpty());
  EXPECT_THAT(refusal_of("search job.yaml --set software.tunes=[warp]"), HasSubstr("'warp'"));
}

TEST(Features, LeaveTheUsersChoicesAndTheNumericsAlone) {
  const Scratch scratch;
  write("job.yaml", small_experts + "software: {dispatcher: alltoall, cuda_graphs: none}\n");
  const Json answer = answer_of("search job.yaml --out best");
  EXPECT_THAT(answer["fixed_keys"], Contains("software.dispatcher"));
  EXPECT_THAT(answer["results"][0]["tuned_keys"].dump(),
              Not(testing::ContainsRegex("dispatcher|graphs")));
  const Settings best = load_settings("best/config.yaml");
  EXPECT_EQ(best.text("training.precision"), "bf16");
  EXPECT_EQ(best.count("training.global_batch"), 64);
  EXPECT_FALSE(best.has("training.capacity_factor"));
  EXPECT_EQ(answer_of("run best/config.yaml")["step_time_s"], answer["results"][0]["step_time_s"]);
}

TEST(BatchTolerance, LetsAnOddNumberOfDevicesWork) {
  const Scratch scratch;
  write("job.yaml", small_job + "parallel: {tp: 1, pp: 1, sp: 1}\n");
  const std::string seven = " --set cluster.devices=7 --set training.batch_tolerance=";
  // 14 is an eighth below 16, and 21 is too far above it.
  EXPECT_EQ(winner_of(seven + "0.12")["dp"], 4);
  const Json tolerant = winner_of(seven + "0.125");
  EXPECT_EQ(tolerant["dp"], 7);
  EXPECT_EQ(tolerant["global_batch"], 14);
}

TEST(Features, ShardingTheGradientsKeepsTheirFormat) {
  const Scratch scratch;
  write("job.yaml", small_experts + "training.micro_batch: 4");
  int sharded = 0;
  const Json rows = answer_of("search job.yaml --top 20")["results"];
  for (const Json& row : rows) {
    if (row["zero"] < 2) continue;
    ++sharded;
    EXPECT_EQ(row["changes"].value("training.grad_precision", ""), "fp32");
  }
  EXPECT_GT(sharded, 0);
}

TEST(Features, TheWinnerHasALaunchCommand) {
  const Scratch scratch;
  for (const char* machine : {"cluster: {base: tpu-v7, devices: 16}",
                              "cluster: {base: mi355x, devices: 16}\nsoftware: torchtitan\n"
                              "training.precision: fp8"}) {
    write("job.yaml", fmt::format("model: qwen3-30b-a3b\ntraining: {{seq_len: 8192, global_batch: "
                                  "32}}\nparallel: {{tp: 1, sp: 1}}\n{}",
                                  machine));
    EXPECT_NE(answer_of("search job.yaml --top 1")["launch_command"], "") << machine;
  }
}

// The sp groups share their NICs with the sends, so no layer is cached and a simulation is long.
TEST(Features, BoundsSpareLongTrialsAndChangeNoRefinement) {
  const Scratch scratch;
  write("job.yaml", R"(
model: llama3-70b
cluster: {base: dgx-h100, devices: 64}
training: {seq_len: 8192, global_batch: 24}
parallel: {tp: 8, sp: 2, pp: 4, virtual_stages: 4, zero: 1}
)");
  const Study study("job.yaml", {});
  const SearchSpace space(study.settings(), {});
  const SearchResult start = search(study, study.settings(), {.top = 1, .refines = false});
  const auto refined = [&](bool exhaustive) {
    std::vector<RankedLayout> best = start.best;
    LoweringCache cache;
    const int simulations = refine(space, best, cache, {.exhaustive = exhaustive});
    return std::pair(best.at(0).changes, simulations);
  };
  const auto [bounded, fewer] = refined(false);
  const auto [unbounded, all] = refined(true);
  EXPECT_EQ(bounded, unbounded);
  EXPECT_LT(fewer, all);
}

}  // namespace
}  // namespace stepcast::test
