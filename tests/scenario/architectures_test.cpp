// Expected counts come from transformers 5.17: parameters on the meta device, and FLOPs from
// PyTorch's counter on a forward and a backward pass of 256 tokens.

#include <fmt/format.h>

#include "support/json_results.h"

namespace stepcast::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

const std::string one_sequence =
    "cluster: {base: dgx-h100, devices: 1}\ntraining: {seq_len: 256, global_batch: 1}\n";

TEST(Architectures, PresetsHaveThePublishedParameters) {
  const std::map<std::string, std::int64_t> counts{{"gpt-oss-20b", 20'914'757'184},
                                                   {"gpt-oss-120b", 116'829'156'672},
                                                   {"llama4-scout", 107'769'861'120},
                                                   {"llama4-maverick", 400'711'848'960},
                                                   {"gemma3-12b", 11'766'034'176},
                                                   {"kimi-k2", 1'026'408'209'408},
                                                   {"glm-5", 743'911'199'232},
                                                   {"qwen3-30b-a3b", 30'532'122'624},
                                                   {"qwen3-next-80b-a3b", 79'674'391'296},
                                                   {"nemotron-h-56b", 56'324'350'464},
                                                   {"nemotron-3-nano", 31'577'937'344},
                                                   {"nemotron-3-super", 120'668'687'360},
                                                   {"nemotron-3-ultra", 549'308'968'960},
                                                   {"deepseek-v4-flash", 284'332'230'231},
                                                   {"deepseek-v4-pro", 1'572'997'179'491}};
  for (const auto& [name, count] : counts)
    EXPECT_EQ(
        count_totals(scenario_of(fmt::format("{}model: {}", one_sequence, name)).job).parameters,
        count)
        << name;
  const ModelTotals seeing =
      count_totals(scenario_of(one_sequence + "model: qwen3-vl-30b-a3b").job);
  EXPECT_EQ(seeing.vision_parameters, 538'631'408);
  EXPECT_EQ(seeing.trainable_parameters, seeing.parameters);
  // A token misses 120 of 128 experts in each of 48 layers.
  EXPECT_EQ(seeing.active_parameters, 30'532'122'624 - std::int64_t{48} * 120 * 3 * 2048 * 768);
}

TEST(Architectures, EachExampleFitsWithoutAWarningAndVerifies) {
  for (const char* name :
       {"gpt-oss-20b", "llama4-scout", "gemma3-12b", "qwen3-next-80b-a3b", "nemotron-3-super",
        "qwen3-vl-30b-a3b", "llama3-70b-lora", "own-model"}) {
    const nlohmann::json result = answer_of(std::string("run ") + name);
    EXPECT_EQ(result["fits"], true) << name;
    EXPECT_THAT(result["warnings"], testing::IsEmpty()) << name;
  }
  for (const char* name :
       {"glm-5", "deepseek-v4-flash", "nemotron-3-super", "qwen3-vl-30b-a3b", "llama3-70b-lora"})
    EXPECT_EQ(stepcast(std::string("verify ") + name + " --set model.mtp_layers=0").status, 0)
        << name;
}

nlohmann::json run_tiny(const std::string& type, const std::string& fields,
                        const std::vector<std::string>& more = {}) {
  const Scratch scratch;
  nlohmann::json config{{"model_type", type},       {"hidden_size", 128},
                        {"intermediate_size", 256}, {"vocab_size", 512},
                        {"num_hidden_layers", 2},   {"num_attention_heads", 4},
                        {"num_key_value_heads", 2}, {"head_dim", 32}};
  config.merge_patch(nlohmann::json::parse("{" + fields + "}"));
  write("config.json", config.dump());
  write("job.yaml", one_sequence + "model: config.json");
  return answer_of("run job.yaml", more);
}

double tiny_flops(const std::string& type, const std::string& fields) {
  return run_tiny(type, fields)["model_flops"];
}

/// Forward and backward, for four heads on so many pairs of a query and a key, and the two widths.
double score_flops(double scores, int widths) { return 3 * 2 * 4 * scores * widths; }

// PyTorch multiplies all 256 x 256 pairs and then masks, where a fused kernel skips what is masked.
// So each first number is its count without attention's own products.
constexpr double triangle = 256 * 256 / 2.0;
constexpr double band_of_64 = 256 * 64 - 64 * 64 / 2.0;
const std::string tiny_experts = R"("num_experts_per_tok": 2, "moe_intermediate_size": 64)";

TEST(Architectures, AttentionAndExpertsHavePyTorchsFlops) {
  EXPECT_EQ(tiny_flops("olmo2", ""), 553'648'128 + score_flops(2 * triangle, 64));
  EXPECT_EQ(tiny_flops("gpt_neox", R"("num_key_value_heads": null, "head_dim": null)"),
            503'316'480 + score_flops(2 * triangle, 64));
  EXPECT_EQ(tiny_flops("gpt_oss",
                       R"("num_local_experts": 8, "num_experts_per_tok": 2, "sliding_window": 64)"),
            858'783'744 + score_flops(triangle + band_of_64, 64));
  EXPECT_EQ(
      tiny_flops("gemma4_text",
                 R"("sliding_window": 64, "global_head_dim": 64, "num_global_key_value_heads": 1,
    "attention_k_eq_v": true, "hidden_size_per_layer_input": 0, "enable_moe_block": true, "num_experts": 8,
    "top_k_experts": 2, "moe_intermediate_size": 64)"),
      745'537'536 + score_flops(band_of_64, 64) + score_flops(triangle, 128));
  EXPECT_EQ(tiny_flops("qwen2_moe", R"("num_experts": 8, "shared_expert_intermediate_size": 64, )" +
                                        tiny_experts),
            481'689'600 + score_flops(2 * triangle, 64));
  EXPECT_EQ(
      tiny_flops("nemotron_h",
                 R"("hybrid_override_pattern": "*E", "n_routed_experts": 8, "moe_latent_size": 32,
    "moe_shared_expert_intermediate_size": 96, )" +
                     tiny_experts),
      240'648'192 + score_flops(triangle, 64));
  // transformers runs all four of Llama 4's experts on every token, in 1,207,959,552 FLOPs.
  EXPECT_EQ(tiny_flops(
                "llama4_text",
                R"("num_local_experts": 4, "intermediate_size_mlp": 512, "attention_chunk_size": 64,
    "no_rope_layer_interval": 2)"),
            555'220'992 + 1'207'959'552 / 4.0 + score_flops(triangle + triangle / 4, 64));
}

TEST(Architectures, ScansAddTheirChunksMatmulsToPyTorchsFlops) {
  // The convolution has 384 channels. In chunks of 64, two groups multiply C by B, and eight heads
  // of 32 apply that to x, and write and read a state of 32.
  const double mamba = 3 * 2 * 256 * (384 * 4 + 2 * 32 * 64 + 8 * 32 * (64 + 2 * 32));
  EXPECT_EQ(
      tiny_flops("nemotron_h",
                 R"("hybrid_override_pattern": "M-", "mamba_num_heads": 8, "mamba_head_dim": 32,
    "n_groups": 2, "ssm_state_size": 32, "chunk_size": 64)"),
      379'060'224 + mamba);
  // Four heads of 32 take five products within a chunk of 64, and three with their state.
  const double delta = 3 * 2 * 256 * (256 * 4 + 4 * 32 * (5 * 64 + 3 * 32));
  EXPECT_EQ(
      tiny_flops(
          "qwen3_next",
          R"("num_experts": 8, "shared_expert_intermediate_size": 64, "full_attention_interval": 2,
    "linear_num_key_heads": 2, "linear_num_value_heads": 4, "linear_key_head_dim": 32, "linear_value_head_dim": 32, )" +
              tiny_experts),
      533'594'112 + delta + score_flops(triangle, 64));
}

// transformers never trains an indexer, so its weights' gradients are added to the count.
TEST(Architectures, SparseAttentionAddsOnlyWhatIsSelectedToPyTorchsFlops) {
  const std::string indexer =
      R"("q_lora_rank": 48, "n_routed_experts": 8, "index_n_heads": 2, "index_head_dim": 32, )" +
      tiny_experts;
  const auto index_scores = [](double pairs) { return 2 * 2 * pairs * (32 + 1); };
  EXPECT_EQ(
      tiny_flops(
          "glm_moe_dsa",
          R"("kv_lora_rank": 32, "qk_nope_head_dim": 32, "qk_rope_head_dim": 16, "v_head_dim": 32,
    "first_k_dense_replace": 1, "index_topk": 64, )" +
              indexer),
      515'637'248 + 2 * (3'801'088 + index_scores(triangle) + score_flops(band_of_64, 48 + 32)));
  const double window = 256 * 32 - 32 * 32 / 2.0;
  const double mixing = 4 * 3 * 2 * 256 * 128 * 16;
  EXPECT_EQ(
      tiny_flops(
          "deepseek_v4",
          R"("num_key_value_heads": 1, "intermediate_size": null, "head_dim": 64, "o_groups": 2,
    "o_lora_rank": 32, "sliding_window": 32, "compress_ratios": [4, 128], "index_topk": 16, "num_nextn_predict_layers": 0, )" +
              indexer),
      626'655'232 + 10'092'544 + mixing + index_scores(triangle / 4) +
          score_flops(2 * window + band_of_64 / 4 + triangle / 128, 128));
}

TEST(Architectures, AVisionTowerHasPyTorchsFlopsAndRunsOnlyWithImages) {
  const std::string fields =
      R"("vision_config": {"depth": 2, "hidden_size": 64, "intermediate_size": 128, "num_heads": 2,
    "patch_size": 4, "num_position_embeddings": 16, "deepstack_visual_indexes": [0]})";
  // The tower's attention is not causal, so only half of the language model's is taken off.
  EXPECT_NEAR(run_tiny("qwen3_vl", fields, {"--set", "training.image_tokens=64"})["model_flops"]
                  .get<double>(),
              1'038'114'816 - score_flops(2 * triangle, 64), 25'000);
  const nlohmann::json blind = run_tiny("qwen3_vl", fields);
  EXPECT_EQ(blind["model_flops"], tiny_flops("qwen3", ""));
  EXPECT_THAT(blind["warnings"].get<std::vector<std::string>>(),
              Contains(HasSubstr("only its language model runs")));
}

TEST(Architectures, AnUnknownTypeLoadsByItsArchitecture) {
  EXPECT_EQ(run_tiny("my_own", R"("architectures": ["Olmo2ForCausalLM"])")["parameters"],
            run_tiny("olmo2", "")["parameters"]);
}

TEST(Architectures, TheFormsOfTransformers4And5Agree) {
  const auto time_of = [](const std::string& type, const std::string& fields) {
    return run_tiny(type, fields)["step_time_s"];
  };
  EXPECT_EQ(
      time_of("gemma3_text", R"("sliding_window": 8, "sliding_window_pattern": 2)"),
      time_of("gemma3_text",
              R"("sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"])"));
  EXPECT_EQ(
      time_of("nemotron_h", R"("hybrid_override_pattern": "M*")"),
      time_of(
          "nemotron_h",
          R"("num_hidden_layers": null, "layers_block_type": ["linear_attention", "full_attention"])"));
}

TEST(Architectures, MegatronsCommandForEachImportsToTheSameStep) {
  const Scratch scratch;
  for (const std::string name : {"gpt-oss-20b", "glm-5", "kimi-k2", "qwen3-next-80b-a3b",
                                 "nemotron-h-56b", "nemotron-3-ultra"}) {
    const Exit emitted = stepcast("run " + name + " --emit megatron");
    ASSERT_EQ(emitted.status, 0) << emitted.err;
    write("launch.sh", emitted.out);
    const nlohmann::json original = answer_of("run " + name);
    const Exit imported =
        stepcast("import launch.sh --set cluster=" + original["cluster"].get<std::string>());
    EXPECT_EQ(imported.err, "") << name;
    write("job.yaml", imported.out);
    const nlohmann::json again = answer_of("run job.yaml");
    for (const char* field : {"parameters", "step_time_s", "peak_memory_gib"})
      EXPECT_EQ(again[field], original[field]) << name;
  }
  EXPECT_THAT(refusal_of("run llama4-scout --emit megatron"),
              HasSubstr("attention_chunk is 8192, which --emit megatron has no flag for"));
}

TEST(Architectures, MindSpeedsMultimodalFilesImport) {
  const Scratch scratch;
  std::filesystem::create_directory("examples");
  write("examples/model.json",
        R"({"image_encoder": {"vision_projector": {"freeze": false}, "vision_encoder": {
    "model_id": "qwen3vit", "num_layers": 27, "hidden_size": 1152, "ffn_hidden_size": 4304, "num_attention_heads": 16,
    "in_channels": 3, "patch_size": 16, "spatial_merge_size": 2, "temporal_patch_size": 2, "add_bias_conv": true,
    "max_position_embeddings": 2304, "deepstack_visual_indexes": [8, 16, 24], "freeze": true, "pipeline_num_layers": [27, 0]}},
    "text_decoder": {"num_layers": 4, "pipeline_num_layers": [1, 3], "hidden_size": 2048, "ffn_hidden_size": 6144,
    "num_attention_heads": 16, "vocab_size": 1024, "gated_linear_unit": true, "position_embedding_type": "mrope"}})");
  write("examples/data.json",
        R"({"dataset_param": {"preprocess_parameters": {"image_max_pixels": 262144}}})");
  write("examples/train.sh",
        "torchrun --nproc_per_node 8 pretrain_vlm.py --pipeline-model-parallel-size 2 --seq-length "
        "1024 "
        "--micro-batch-size 1 --global-batch-size 32 --bf16 --mm-model ./examples/model.json "
        "--mm-data examples/data.json");
  write("job.yaml", stepcast("import examples/train.sh --set cluster=dgx-h100").out);
  EXPECT_THAT(read("job.yaml"),
              testing::AllOf(HasSubstr("image_tokens: 256"), HasSubstr("frozen: [vision]")));
  const nlohmann::json result = answer_of("run job.yaml");
  EXPECT_EQ(result["vision_parameters"], 538'631'408);
  EXPECT_EQ(result["chunk_layers"], "1 3");
}

TEST(Architectures, AKeyThatABasesLayerTypeHidesIsRefused) {
  EXPECT_THAT(refusal_of("run gpt-oss-20b --set model.sliding_window=2048"),
              testing::HasSubstr("Set model.layer_types.local.sliding_window"));
  EXPECT_GT(
      answer_of("run gpt-oss-20b --set model.layer_types.local.sliding_window=2048")["model_flops"],
      answer_of("run gpt-oss-20b")["model_flops"]);
}

}  // namespace
}  // namespace stepcast::test
