#include <fmt/format.h>
#include <gmock/gmock.h>

#include <numeric>

#include "core/error.h"
#include "support/json_results.h"
#include "support/scratch.h"
#include "workload/program/placement_check.h"

namespace stepcast::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

const std::string two_kinds_of_stage = R"(
model: llama3-8b
cluster: {base: dgx-h100, stage_devices: [h100, a100]}
training: {seq_len: 4096, global_batch: 32}
parallel: {pp: 16, stage_split: balanced}
)";

const std::string eight_stages = R"(
model: llama3-8b
cluster: {base: dgx-h100, devices: 16}
training: {seq_len: 4096, global_batch: 64}
parallel: {pp: 8}
)";

std::int64_t parameters_on_all(const TrainingStep& step) {
  std::int64_t sum = 0;
  for (int stage = 0; stage < length(step.stage_positions); ++stage)
    sum += step.parameters_on(stage);
  return sum;
}

// An A100 takes about 2.5 times as long as an H100, and the head as long as two layers. So the head
// has an A100 to itself, the other seven take a layer each, and the H100s share the other 25.
TEST(StageSplits, SlowStagesStillHoldEachModuleOnce) {
  const TrainingStep step = predict(two_kinds_of_stage).step;
  EXPECT_EQ(parameters_on_all(step), 8'030'261'248);
  EXPECT_THAT(std::vector(step.chunk_layers.begin() + 8, step.chunk_layers.end()),
              ElementsAre(1, 1, 1, 1, 1, 1, 1, 0));

  // The extra layer has a block, three norms, a merge of two hidden states and the embedding.
  const TrainingStep extra =
      predict(two_kinds_of_stage, {"model.mtp_layers=1", "parallel.pp=8"}).step;
  EXPECT_EQ(parameters_on_all(extra),
            8'030'261'248 + 218'112'000 + 3 * 4096 + 2 * 4096 * 4096 + 128'256 * 4096);
}

TEST(StageSplits, VerifyRunsTheJobsOwnSplit) {
  const Scratch scratch;
  write("job.yaml", two_kinds_of_stage);
  const auto result = nlohmann::json::parse(stepcast("verify job.yaml --format json").out);
  EXPECT_EQ(result["passed"], true);
  EXPECT_EQ(result["pp"], 16);
  EXPECT_EQ(result["layers"], 32);
}

TEST(StageSplits, ALoweringRefusesStagesThatAreNotTheModel) {
  Job job = scenario_of(eight_stages, {"parallel.pp=4", "model.tied_embeddings=true"}).job;
  const auto refuses = [](const std::string& cause) {
    return ThrowsMessage<SimulationError>(HasSubstr(cause));
  };
  const TrainingStep sound = lower(job);
  for (const std::vector<int>& split : {std::vector{9, 8, 8, 8}, {17, 8, 8, -1}, {16, 0, 8, 8}}) {
    job.layout.chunk_layers = split;
    EXPECT_THAT([&] { lower(job); }, refuses("is no split of 32 layers into 4 chunks"));
  }

  TrainingStep step = sound;
  step.stage_positions[0].push_back(33);
  EXPECT_THAT([&] { check_placement(job, step); }, refuses("the head at position 33 2 time(s)"));
  step = sound;
  step.module_of[20] = step.modules->head();
  EXPECT_THAT([&] { check_placement(job, step); }, refuses("the layer at position 20 0 time(s)"));
  step = sound;
  step.shares_tied_weight = true;
  EXPECT_THAT([&] { check_placement(job, step); }, refuses("an update of embedding"));
}

// The host launches as slowly for a GB200 as for an H200, so giving it more layers only loses.
TEST(StageSplits, FasterDevicesOnAHostBoundStageGetNoMoreLayers) {
  const std::string job = R"(
model: llama3-70b
cluster: {base: dgx-h200, stage_devices: [h200, gb200]}
training: {seq_len: 2048, global_batch: 32}
parallel: {tp: 8, pp: 4, dp: 4, virtual_stages: 3}
software: {base: megatron, launch_cost: 130 us}
)";
  const Prediction mixed = predict(job);
  EXPECT_LE(mixed.step_seconds, predict(job, {"cluster.stage_devices=[h200]"}).step_seconds);
  EXPECT_LE(mixed.step.layers_on(2) + mixed.step.layers_on(3), 42);
}

// The head is as heavy as two layers, so the even split's last stage has six and a balanced one
// five.
TEST(StageSplits, TheSummaryNamesTheRuleAndAMuchFasterOne) {
  const Scratch scratch;
  write("job.yaml", eight_stages);
  const std::string even = stepcast("run job.yaml").out;
  EXPECT_THAT(even, HasSubstr("The layers are split by the rule `even`."));
  EXPECT_THAT(even, HasSubstr("less:\n  --set parallel.stage_split=balanced\n"));
  const std::string uneven = stepcast("run job.yaml --set model.layers=33").out;
  EXPECT_THAT(uneven, HasSubstr("The layers are split by the rule `balanced`."));
  EXPECT_THAT(uneven, Not(HasSubstr("--set parallel.stage_split")));
  EXPECT_THAT(stepcast("run job.yaml --set model.vocab=1000").out,
              Not(HasSubstr("--set parallel.stage_split")));
}

TEST(StageSplits, ASweepNamesEachRowsRule) {
  const Scratch scratch;
  write("job.yaml", eight_stages + "sweep: {model.layers: [32, 33]}\n");
  EXPECT_THAT(stepcast("sweep job.yaml --format csv").out,
              testing::AllOf(HasSubstr(",even,4 4 4 4 4 4 4 4"), HasSubstr(",balanced,")));
  EXPECT_THAT(stepcast("sweep job.yaml").out, HasSubstr("split balanced"));
}

TEST(StageSplits, AFasterRivalDoesNotUseUpTheMemoryMargin) {
  const Scenario scenario = scenario_of(eight_stages, {"cluster.device.memory=100 GiB"});
  const auto step = [](double seconds, int gib) {
    Prediction prediction;
    prediction.step_seconds = seconds;
    prediction.overall.memory.total = 1024_MiB * gib;
    prediction.fits = gib <= 100;
    return prediction;
  };
  EXPECT_TRUE(improves_on(step(1, 94), step(2, 90), scenario));
  EXPECT_FALSE(improves_on(step(1, 96), step(2, 90), scenario));
  EXPECT_TRUE(improves_on(step(1, 99), step(2, 96), scenario));
  EXPECT_FALSE(improves_on(step(1, 101), step(2, 96), scenario));
  EXPECT_TRUE(improves_on(step(1, 120), step(2, 110), scenario));
}

// With all four layers recomputed it fits, whether the two extra ones are or not.
TEST(StageSplits, ASearchSparesTheExtraPredictionLayersWhereThatFits) {
  const Scratch scratch;
  write("job.yaml", R"(
model: {base: llama3-8b, layers: 4, mtp_layers: 2, vocab: 8000}
cluster: {base: dgx-h100, devices: 1, device: {memory: 46 GiB}}
training: {seq_len: 32768, global_batch: 2, micro_batch: 1}
software.tunes: none
)");
  const auto spared =
      nlohmann::json::parse(stepcast("run job.yaml --format json --set training.recompute=full "
                                     "--set training.recompute_layers=4")
                                .out);
  const auto found = nlohmann::json::parse(stepcast("search job.yaml --format json").out);
  EXPECT_EQ(found["results"][0]["step_time_s"], spared["step_time_s"]);
}

TEST(StageSplits, InterleavingTakesTheFewestChunksAboveOne) {
  const auto chunks = [](std::vector<std::string> overrides) {
    overrides.emplace_back("parallel.schedule=interleaved");
    return scenario_of(eight_stages, overrides).job.layout.virtual_stages;
  };
  EXPECT_EQ(chunks({}), 2);
  EXPECT_EQ(chunks({"model.layers=72", "parallel.stage_split=even"}), 3);
  EXPECT_EQ(chunks({"model.layers=38", "parallel.stage_split=ends-count"}), 5);
  EXPECT_EQ(chunks({"parallel.pp=2", "parallel.stage_split=[5, 5, 5, 5, 6, 6]"}), 3);
  EXPECT_EQ(chunks({"parallel.virtual_stages=1"}), 1);
  EXPECT_EQ(chunks({"parallel.pp=1"}), 1);
  EXPECT_THAT([&] { chunks({"model.layers=8"}); },
              ThrowsMessage<InputError>(HasSubstr("two or more chunks on each of 8 stages")));
}

// The paper's ZB-H1, with each stage's weight gradients trailing by as much as fits in 1F1B's
// memory. The first stage is the fullest, and postpones nothing.
TEST(ZeroBubble, IsNoSlowerThanTheOrderByHandWhereTheFirstStageHasNoRoom) {
  std::string orders;
  for (int stage = 0; stage < 8; ++stage) {
    const int lag = std::array{0, 0, 1, 2, 3, 3, 4, 4}.at(stage);
    for (int next = stage - 8; next < 32 + lag; ++next) {
      if (next >= 0 && next < 32)
        orders += fmt::format("{}{}{},", stage, stage == 0 ? 'B' : 'I', next);
      if (stage > 0 && next >= lag) orders += fmt::format("{}W{},", stage, next - lag);
      if (next + 8 - stage < 32) orders += fmt::format("{}F{},", stage, next + 8 - stage);
    }
    orders.back() = '\n';
  }
  const Scratch scratch;
  write("order.csv", orders);
  const auto step = [](const std::string& change) {
    return simulate(read_scenario(load_settings("llama3-70b", {change})));
  };
  const Prediction automatic = step("parallel.schedule=zb-1p");
  const Prediction plain = step("parallel.schedule=1f1b");
  EXPECT_LE(automatic.step_seconds, step("parallel.schedule_file=order.csv").step_seconds);
  EXPECT_LT(automatic.step_seconds, 0.96 * plain.step_seconds);
  EXPECT_LE(automatic.overall.memory.total, plain.overall.memory.total.scaled(1.02));
  EXPECT_THAT(automatic.warnings, Not(testing::Contains(HasSubstr("postponing"))));
}

}  // namespace
}  // namespace stepcast::test
