#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/printers.h"
#include "support/scratch.h"

namespace stepcast::test {
namespace {

const std::string ideal = R"(
model: llama3-8b
cluster: {base: dgx-h100, scale_up: {latency: 0 us}, scale_out: {latency: 0 us}}
training: {seq_len: 1024, global_batch: 8}
software: ideal
)";
constexpr std::int64_t llama_8b = 8'030'261'248;

double count_of(Bytes bytes) { return static_cast<double>(bytes.count()); }

CommunicationTotal total(const Prediction& prediction, const std::string& axis,
                         CollectiveKind kind) {
  for (const CommunicationTotal& each : communication_totals(prediction.step.program, 0)) {
    if (each.axis == axis && each.kind == kind) return each;
  }
  return {};
}

TEST(KnownAnswers, ParameterCounts) {
  const auto parameters = [](const std::vector<std::string>& overrides) {
    return predict(ideal, overrides).totals.parameters;
  };
  EXPECT_EQ(parameters({}), llama_8b);
  EXPECT_EQ(parameters({"parallel.tp=8", "parallel.pp=2"}), llama_8b);
  EXPECT_EQ(parameters({"model=llama3-70b"}), 70'553'706'496);
  EXPECT_EQ(parameters({"model=llama3-405b"}), 405'853'388'800);
  // GPT-2, whose tied embedding counts once even when two stages hold it.
  EXPECT_EQ(
      parameters({"model={base: gpt3-175b, layers: 12, hidden: 768, heads: 12}", "parallel.pp=2"}),
      124'439'808);
}

TEST(KnownAnswers, ModelPresetsMatchThePublishedConfigs) {
  const std::filesystem::path folder =
      STEPCAST_SOURCE_DIR "/../shared/reference/planning/hf-configs";
  if (!exists(folder)) GTEST_SKIP() << "../shared is not there";
  for (const std::string size : {"8", "70", "405"}) {
    const auto config = nlohmann::json::parse(read(folder / ("Meta-Llama-3.1-" + size + "B.json")));
    const Model model = scenario_of(ideal, {"model=llama3-" + size + "b"}).job.model;
    EXPECT_EQ(model.layers, config["num_hidden_layers"]);
    EXPECT_EQ(model.hidden, config["hidden_size"]);
    EXPECT_EQ(model.max("ffn_hidden"), config["intermediate_size"]);
    EXPECT_EQ(model.max("heads"), config["num_attention_heads"]);
    EXPECT_EQ(model.max("kv_heads"), config["num_key_value_heads"]);
    EXPECT_EQ(model.vocab, config["vocab_size"]);
  }
}

// A token meets every weight but the embedding and the 65 norms in a matmul, at 2 FLOPs each.
// Causal attention adds 2 s h a layer.
constexpr double matmul_flops = 2.0 * (llama_8b - 128'256.0 * 4096 - 65.0 * 4096) * 8 * 1024;
constexpr double attention_flops = 32 * 2.0 * 1024 * 4096 * 8 * 1024;

TEST(KnownAnswers, ModelFlopsIgnoreLayoutPaddingAndRecomputation) {
  const Prediction prediction =
      predict(ideal, {"parallel.tp=8", "training.recompute=full", "software.attention=unfused"});
  EXPECT_DOUBLE_EQ(prediction.totals.step_flops.count, 3 * (matmul_flops + attention_flops));
}

TEST(KnownAnswers, AComputeBoundStepIsItsFlopsAtThePeak) {
  const Prediction prediction = predict(ideal, {"cluster.device.memory_bandwidth=1e6 TB/s"});
  // Flash attention's backward is 2.5 times its forward.
  const double seconds = (3 * matmul_flops + 3.5 * attention_flops) / 989e12;
  EXPECT_NEAR(prediction.step_seconds, seconds, 1e-5 * seconds);
  EXPECT_NEAR(prediction.mfu, 3 * (matmul_flops + attention_flops) / seconds / 989e12, 1e-5);
}

TEST(KnownAnswers, BytesAParameter) {
  const auto per_parameter = [](std::vector<std::string> overrides, int zero) {
    overrides.insert(overrides.end(), {"parallel.dp=8", "parallel.zero=" + std::to_string(zero)});
    const MemoryUse use = predict(ideal, overrides).overall.memory.live.use;
    return count_of(use[MemoryKind::weights] + use[MemoryKind::gradients] +
                    use[MemoryKind::optimizer]) /
           llama_8b;
  };
  EXPECT_DOUBLE_EQ(per_parameter({}, 0), 18);
  EXPECT_DOUBLE_EQ(per_parameter({}, 1), 6 + 12.0 / 8);
  EXPECT_DOUBLE_EQ(per_parameter({}, 2), 2 + 16.0 / 8);
  EXPECT_DOUBLE_EQ(per_parameter({}, 3), 18.0 / 8);
  EXPECT_DOUBLE_EQ(per_parameter({"parallel.sp=2"}, 1), 6 + 12.0 / 16);
  // The rows of Megatron's table for its distributed optimizer.
  // They hold in the optimizer step, which is the peak where a sequence is this short.
  const std::vector<std::string> fp16{"software=megatron", "training.seq_len=8",
                                      "training.precision=fp16", "training.grad_precision=fp16"};
  EXPECT_DOUBLE_EQ(per_parameter(fp16, 0), 20);
  EXPECT_DOUBLE_EQ(per_parameter(fp16, 1), 4 + 16.0 / 8);
  EXPECT_DOUBLE_EQ(per_parameter({"training.precision=fp32"}, 0), 16);
  EXPECT_DOUBLE_EQ(per_parameter({"training.precision=fp32"}, 1), 8 + 8.0 / 8);
}

TEST(KnownAnswers, ZeroThreeHoldsTheGatheredWeightsToo) {
  const MemoryUse use =
      predict(ideal, {"parallel.dp=8", "parallel.zero=3"}).overall.memory.live.use;
  // In the head's backward pass: its bf16 weight, whole, and its fp32 gradient before the scatter.
  EXPECT_GT(count_of(use[MemoryKind::temporary]), (2 + 4) * 128'256.0 * 4096);
}

TEST(KnownAnswers, ZeroThreeMovesOneAndAHalfTimesTheBytes) {
  const auto wire_bytes = [](const std::string& zero) {
    const Prediction prediction =
        predict(ideal, {"parallel.dp=8", "training.grad_precision=bf16", "parallel.zero=" + zero});
    const Bytes bytes = total(prediction, "dp", CollectiveKind::all_reduce).bytes * 2 +
                        total(prediction, "dp", CollectiveKind::all_gather).bytes +
                        total(prediction, "dp", CollectiveKind::reduce_scatter).bytes;
    // Nothing overlaps in this profile, so all of it is exposed.
    EXPECT_NEAR(prediction.overall.times.exposed_comm, count_of(bytes) * 7 / 8 / 450e9, 1e-9);
    return count_of(bytes);
  };
  EXPECT_EQ(wire_bytes("0"), 2.0 * 2 * llama_8b);
  EXPECT_EQ(wire_bytes("3"), 1.5 * wire_bytes("0"));
}

TEST(KnownAnswers, StagesHoldTheirMicroBatchesActivations) {
  // A Llama layer saves, in bf16: two norms' inputs and outputs, q, the context, k, v, gate, up and
  // their product. And a log-sum-exp in fp32 for each head.
  const double layer = 1024 * (2.0 * (6 * 4096 + 2 * 1024 + 3 * 14336) + 4 * 32);
  for (const std::string schedule : {"1f1b", "gpipe"}) {
    const Prediction prediction =
        predict(ideal, {"parallel.pp=4", "parallel.schedule=" + schedule});
    for (int stage = 0; stage < 3; ++stage) {
      const double held =
          count_of(prediction.stages[stage].memory.live.use[MemoryKind::activations]) / (8 * layer);
      EXPECT_NEAR(held, schedule == "gpipe" ? 8 : 4 - stage, 0.1) << schedule << stage;
    }
  }
}

TEST(KnownAnswers, LogitsScoresAndTheRuntimeAreCounted) {
  const auto transient = [](const Usage& stage) {
    const MemoryUse& use = stage.memory.live.use;
    return count_of(use[MemoryKind::activations] + use[MemoryKind::temporary]);
  };
  const std::vector<std::string> long_sequences{"parallel.pp=2", "training.seq_len=8192",
                                                "training.recompute=full", "software=megatron",
                                                "software.runtime_memory=3 GiB"};
  const Prediction flash = predict(ideal, long_sequences);
  EXPECT_GT(transient(flash.stages[1]), 8192.0 * 128'256 * (2 + 4));
  for (const Usage& stage : flash.stages) {
    EXPECT_EQ(stage.memory.total - stage.memory.reserved, 3072_MiB);
  }
  // Recomputed or not, backward holds the softmax, its gradient and the scores' gradient.
  std::vector<std::string> unfused = long_sequences;
  unfused.emplace_back("software.attention=unfused");
  EXPECT_GT(transient(predict(ideal, unfused).stages[0]), 3 * 2.0 * 32 * 8192 * 8192);
}

TEST(KnownAnswers, TiedEmbeddingsExchangeTheirGradientOnce) {
  const std::vector<std::string> tied{"model.tied_embeddings=true", "parallel.pp=4",
                                      "parallel.tp=2"};
  const CommunicationTotal exchange = total(predict(ideal, tied), "pp", CollectiveKind::all_reduce);
  EXPECT_EQ(exchange.count, 1);
  EXPECT_EQ(exchange.bytes, Bytes(4) * (128'256 / 2) * 4096);
  EXPECT_EQ(total(predict(ideal, {"parallel.pp=4"}), "pp", CollectiveKind::all_reduce).count, 0);
}

TEST(KnownAnswers, OverlapHidesGradientReduction) {
  const auto exposed = [](const std::string& overlap) {
    return predict(ideal,
                   {"parallel.dp=8", "training.seq_len=8192", "software.dp_overlap=" + overlap})
        .overall.times.exposed_comm;
  };
  const double seconds_a_parameter = 4 * 2 * 7.0 / 8 / 450e9;
  EXPECT_NEAR(exposed("false"), llama_8b * seconds_a_parameter, 1e-9);
  // Only the embedding's, which comes last, and at most the first layer's are left in the open.
  EXPECT_GT(exposed("true"), 0.99 * 128'256 * 4096 * seconds_a_parameter);
  EXPECT_LT(exposed("true"), (128'256.0 * 4096 + 219e6) * seconds_a_parameter);
}

TEST(KnownAnswers, TheOrderOfRanksDecidesWhichLinksAnAxisGets) {
  const auto exposed = [](const std::string& order) {
    return predict(ideal, {"parallel.dp=8", "parallel.pp=2", "parallel.order=" + order})
        .overall.times.exposed_comm;
  };
  // A stage reduces half of the model. Inside a node NVLink is the limit. Over two nodes it is the
  // group's four NICs in each, which the data crosses once in either direction.
  const double bytes = 4.0 * llama_8b / 2;
  EXPECT_NEAR(exposed("dp-pp"), 2 * 7.0 / 8 * bytes / 450e9, 1e-3);
  EXPECT_NEAR(exposed("pp-dp"), bytes / 4 / 50e9, 1e-3);
}

TEST(KnownAnswers, BalancedGivesTheHeadsStageFewerLayers) {
  // The head's matmul has 525M weights and a layer's 218M, so it weighs 2.4 layers.
  const std::string compute_bound = ideal + "cluster.device.memory_bandwidth: 1e6 TB/s";
  const Prediction balanced = predict(compute_bound, {"parallel.pp=5"});
  EXPECT_THAT(balanced.step.chunk_layers, testing::ElementsAre(7, 7, 7, 7, 4));
  EXPECT_LT(balanced.step_seconds,
            predict(compute_bound, {"parallel.pp=5", "parallel.stage_split=[6, 6, 6, 7, 7]"})
                .step_seconds);
}

}  // namespace
}  // namespace stepcast::test
