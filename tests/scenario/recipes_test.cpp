#include <fmt/format.h>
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

  // Matmuls save their inputs in 4 + 8 / 16 bits, except for attention's output, which is saved in
  // bf16 anyway and cast again.
  constexpr std::int64_t inputs = std::int64_t{4} * 8192 * (3 * 4096 + 14336);
  constexpr std::int64_t contexts = std::int64_t{4} * 8192 * 4096;
  const auto saved = [](const Prediction& of) {
    return of.overall.memory.live.use[MemoryKind::activations];
  };
  EXPECT_EQ(saved(plain) - saved(quantized), Bytes((inputs - contexts) * (32 - 9) / 16));

  // The rate is four times bf16's 989 TFLOP/s.
  EXPECT_NEAR(plain.step_seconds - quantized.step_seconds,
              0.75 * 6 * 8192 * static_cast<double>(matrices) / 989e12, 1e-5);
}

constexpr double layer_matrices = 4.0 * 4096 * (2 * 4096 + 2 * 1024 + 3 * 14336);

double resident_bytes(const Prediction& prediction, MemoryKind kind) {
  return static_cast<double>(prediction.step.program.stages[0].resident[kind].count());
}

TEST_F(Recipes, EachKeepsTheBytesThatItsFormatTakes) {
  struct Case {
    std::string device;
    std::string recipe;
    /// For each parameter of a matrix, in all its quantized copies.
    double bytes;
  };
  const double plain = resident_bytes(predict(job), MemoryKind::weights);
  // Hopper's matmuls need a transposed copy. Blackwell's need one only if it has other blocks.
  for (const auto& [device, name, bytes] :
       std::vector<Case>{{"h100", "delayed", 2},
                         {"h100", "tensorwise", 2},
                         {"h100", "blockwise", 2 * (1 + 4.0 / (128 * 128))},
                         {"b200", "delayed", 1},
                         {"b200", "tensorwise", 1},
                         {"b200", "mxfp8", 2 * (1 + 1.0 / 32)},
                         {"b200", "nvfp4", 2 * (0.5 + 1.0 / 16)}}) {
    SCOPED_TRACE(fmt::format("{} on {}", name, device));
    std::vector<std::string> changes{"cluster.device=" + device,
                                     "training.precision_recipe=" + name};
    const Prediction beside = predict(job, changes);
    EXPECT_EQ(resident_bytes(beside, MemoryKind::weights) - plain, bytes * layer_matrices);
    changes.emplace_back("training.quantized_weights=true");
    const Prediction alone = predict(job, changes);
    EXPECT_EQ(resident_bytes(alone, MemoryKind::weights) - plain, (bytes - 2) * layer_matrices);
    for (const Prediction* each : {&beside, &alone}) {
      EXPECT_EQ(resident_bytes(*each, MemoryKind::gradients), 4 * plain / 2);
      EXPECT_EQ(resident_bytes(*each, MemoryKind::optimizer), 12 * plain / 2);
    }
  }
  EXPECT_EQ(
      resident_bytes(predict(job, {"training.precision_recipe=rowwise"}), MemoryKind::weights),
      plain);
}

TEST_F(Recipes, AQuantizedWeightNeedsAWholeMasterCopy) {
  // Beside a bf16 weight, Megatron keeps only the master's low 16 bits.
  const auto state = [&](const char* quantized) {
    return resident_bytes(predict(job, {"software=megatron", "training.precision=fp8",
                                        "training.moment_precision=bf16", quantized}),
                          MemoryKind::optimizer);
  };
  EXPECT_EQ(state("training.quantized_weights=true") - state("training.quantized_weights=false"),
            2 * layer_matrices);
}

TEST_F(Recipes, QuantizedWeightsAreGatheredInOneByteUnlessTheirCopiesDiffer) {
  const auto gathered = [&](const std::string& name, const std::string& quantized) {
    const Prediction prediction =
        predict(job, {"cluster.device=b200", "cluster.devices=2", "training.global_batch=2",
                      "parallel.zero=1", "training.precision_recipe=" + name,
                      "training.quantized_weights=" + quantized});
    double bytes = 0;
    for (const CommunicationTotal& total : communication_totals(prediction.step.program, 0))
      bytes +=
          total.kind == CollectiveKind::all_gather ? static_cast<double>(total.bytes.count()) : 0;
    return bytes;
  };
  EXPECT_EQ(gathered("delayed", "false") - gathered("delayed", "true"), layer_matrices);
  EXPECT_EQ(gathered("mxfp8", "false"), gathered("mxfp8", "true"));
}

TEST_F(Recipes, EachPartThatIsQuantizedSavesHalfItsTime) {
  const auto seconds = [&](const std::string& change) {
    return predict(job, {"cluster.device.flops.fp8=1978 TFLOP/s",
                         "training.precision_recipe=tensorwise", change})
        .step_seconds;
  };
  const double usual = seconds("name=job");
  const auto half_of = [](double weights) { return 0.5 * 6 * 8192 * weights / 989e12; };
  EXPECT_NEAR(seconds("training.bf16_last_layers=1") - usual, half_of(layer_matrices / 4), 1e-5);
  EXPECT_NEAR(usual - seconds("training.fp8_head=true"), half_of(4096.0 * 128'256), 1e-5);
  EXPECT_LT(seconds("training.fp8_attention=true"), usual);
}

TEST_F(Recipes, AnActivationsInputsCanBeSavedInOneByte) {
  const auto saved = [&](const std::string& narrow) {
    return predict(job, {"training.precision=fp8", "training.fp8_activation_input=" + narrow})
        .overall.memory.live.use[MemoryKind::activations];
  };
  EXPECT_EQ(saved("false") - saved("true"), Bytes(std::int64_t{4} * 8192 * 2 * 14336));
}

TEST_F(Recipes, ResultsNameTheRecipeAndThePeak) {
  const nlohmann::json result = answer_of("run job.yaml --set training.precision_recipe=blockwise");
  EXPECT_EQ(result["precision"], "fp8");
  EXPECT_EQ(result["precision_recipe"], "blockwise");
  EXPECT_EQ(result["mfu_peak_flops"], 989e12);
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

TEST_F(Recipes, WhatIsWrongIsRefused) {
  EXPECT_THAT(refusal_of("run job.yaml --set training.precision_recipe=mxfp8"),
              HasSubstr("mxfp8 needs matrix units that scale blocks, which H100 SXM lacks"));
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
  EXPECT_THAT(refusal("type: fp4", "--emit megatron"), HasSubstr("its recipes are the presets"));
}

TEST_F(Recipes, OnlyAJobThatUsesAnUntimedTypeLosesTheDevicesEvidence) {
  const std::string run = "run job.yaml --set software=megatron --set cluster.device=h100";
  EXPECT_EQ(answer_of(run, {"--set", rate})["evidence"], "runs");
  const nlohmann::json quantized = answer_of(run, {"--set", rate, "--set", recipe});
  EXPECT_EQ(quantized["evidence"], "none");
  EXPECT_THAT(quantized["caveats"].dump(), HasSubstr("These quantized kernels"));
}

}  // namespace
}  // namespace stepcast::test
