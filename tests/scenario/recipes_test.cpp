#include <gmock/gmock.h>

#include "support/json_results.h"
#include "support/printers.h"

namespace stepcast::test {
namespace {

using testing::HasSubstr;

/// Four layers of Llama 3 8B, bound by arithmetic alone, and a 4-bit recipe in a user's file.
class Recipes : public testing::Test {
 protected:
  Recipes() {
    write("job.yaml", job);
    write("four-bit.yaml", R"(type: fp4
activations: {block: 16, scale_bits: 8}
weights: {block: 32, scale_bits: 8, copies: 2}
gradients: {block: 16, scale_bits: 8})");
  }

  const std::string job = R"(model: {base: llama3-8b, layers: 4}
cluster: {base: dgx-h100, devices: 1, device: {memory_bandwidth: 1e6 TB/s}}
training: {seq_len: 8192, global_batch: 1}
software: ideal)";
  const std::string rate = "cluster.device.flops.fp4=3956 TFLOP/s";
  Scratch scratch;
  const std::string recipe =
      "training.precision_recipe=" + std::filesystem::absolute("four-bit.yaml").string();
};

TEST(NumberFormats, ElementsAndScalesArePackedIntoWholeBytes) {
  EXPECT_EQ(bytes_of(DataType::fp4, 3), Bytes(2));
  EXPECT_EQ(bytes_of(DataType::fp6, 8), Bytes(6));
  NumberFormat nvfp4 = DataType::fp4;
  nvfp4.block = 16;
  nvfp4.scale_bits = 8;
  EXPECT_EQ(bytes_of(nvfp4, 32), Bytes(16 + 2));
  EXPECT_EQ(bytes_of(nvfp4, 33), Bytes(17 + 3));
}

TEST_F(Recipes, AFourBitBlockScaledRecipeHasItsSizesAndRate) {
  const Prediction plain = predict(job);
  const Prediction quantized = predict(job, {recipe, rate});
  constexpr std::int64_t matrices = std::int64_t{4} * 4096 * (2 * 4096 + 2 * 1024 + 3 * 14336);
  // Two copies of 4 + 8 / 32 bits, which is 17 / 32 of a byte.
  const auto weights = [](const Prediction& of) {
    return of.step.program.stages[0].resident[MemoryKind::weights];
  };
  EXPECT_EQ(weights(quantized) - weights(plain), Bytes(2 * matrices * 17 / 32));

  // Four matmul inputs are saved in 4 + 8 / 16 bits. Attention still saves its output in bf16.
  constexpr std::int64_t inputs = std::int64_t{4} * 8192 * (3 * 4096 + 14336);
  constexpr std::int64_t contexts = std::int64_t{4} * 8192 * 4096;
  const auto saved = [](const Prediction& of) {
    return of.overall.memory.live.use[MemoryKind::activations];
  };
  EXPECT_EQ(saved(plain) - saved(quantized), Bytes(2 * (inputs - contexts) - inputs * 9 / 16));

  // The rate is four times bf16's 989 TFLOP/s.
  EXPECT_NEAR(plain.step_seconds - quantized.step_seconds,
              0.75 * 6 * 8192 * static_cast<double>(matrices) / 989e12, 1e-5);
}

TEST_F(Recipes, ADeviceWithoutTheTypeRefusesItByName) {
  EXPECT_THAT(refusal_of("run job.yaml", {"--set", recipe}),
              HasSubstr("training.precision is fp4, but the device has no fp4 rate"));
}

TEST_F(Recipes, Fp8MeansDelayedScaling) {
  EXPECT_EQ(predict(job, {"training.precision=fp8"}).step_seconds,
            predict(job, {"training.precision_recipe=delayed"}).step_seconds);
}

TEST_F(Recipes, AResolvedConfigOpensWithoutTheRecipesFile) {
  const double seconds =
      answer_of("run job.yaml --out first", {"--set", recipe, "--set", rate})["step_time_s"];
  std::filesystem::remove("four-bit.yaml");
  EXPECT_EQ(answer_of("run first/config.yaml")["step_time_s"], seconds);
  EXPECT_EQ(scenario_of(read("first/config.yaml")).job.training.recipe->name, "four-bit");
}

TEST_F(Recipes, WhatIsWrongOrNotBuiltIsRefused) {
  for (const std::string name : {"tensorwise", "rowwise", "blockwise", "mxfp8", "nvfp4"}) {
    EXPECT_THAT(refusal_of("run job.yaml --set training.precision_recipe=" + name),
                HasSubstr("'" + name + "', which is a preset that is not built yet"));
  }
  const auto refusal = [&](const std::string& text, const std::string& more = "") {
    write("four-bit.yaml", text);
    return refusal_of("run job.yaml " + more, {"--set", recipe, "--set", rate});
  };
  EXPECT_THAT(refusal("type: fp4\nweights: {block: 16}"),
              HasSubstr("four-bit.yaml:2: training.precision_recipe.weights needs both"));
  EXPECT_THAT(refusal("weights: {copies: 2}"), HasSubstr("training.precision_recipe.type"));
  EXPECT_THAT(refusal("type: bf16"), HasSubstr("training.precision_recipe.type"));
  EXPECT_THAT(refusal("type: fp4", "--set training.precision=fp8"),
              HasSubstr("the recipe four-bit is for fp4"));
  EXPECT_THAT(refusal("type: fp4", "--set training.precision=bf16"),
              HasSubstr("training.precision is bf16, but the recipe four-bit is for fp4"));
  EXPECT_THAT(refusal("type: fp4", "--emit megatron"), HasSubstr("only the recipe delayed"));
}

TEST_F(Recipes, OnlyAJobThatUsesAnUntimedTypeLosesTheDevicesEvidence) {
  const std::string run = "run job.yaml --set software=megatron --set cluster.device=h100";
  EXPECT_EQ(answer_of(run, {"--set", rate})["evidence"], "runs");
  const nlohmann::json quantized = answer_of(run, {"--set", rate, "--set", recipe});
  EXPECT_EQ(quantized["evidence"], "none");
  EXPECT_THAT(quantized["caveats"].dump(), HasSubstr("No measured run uses this precision recipe"));
}

}  // namespace
}  // namespace stepcast::test
