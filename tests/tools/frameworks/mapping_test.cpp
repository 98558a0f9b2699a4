#include <gmock/gmock.h>

#include "formats/imported.h"
#include "support/scratch.h"
#include "tools/frameworks/import_file.h"

namespace stepcast::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

const std::string size_flags =
    "--num-layers 12 --hidden-size 1024 --num-attention-heads 16 --seq-length 512 "
    "--micro-batch-size 2 --vocab-size 1000 ";

Imported imported(const std::string& text) {
  const Scratch scratch;
  write("file", text);
  return import_file("file");
}

/// `expected` is KEY=VALUE;..., with no value for an open key and `absent` for a missing one.
void expect_keys(const std::string& text, const std::string& expected) {
  const Imported config = imported(text);
  for (const std::string& pair : split(expected, ";")) {
    const std::string key = pair.substr(0, pair.find('='));
    const ImportedValue* value = config.find(key);
    EXPECT_EQ(key + "=" + (value == nullptr ? "absent" : value->text), pair) << text;
  }
}

std::string import_refusal(const std::string& text) {
  try {
    imported(text);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(MegatronFlags, AbsentFlagsTakeMegatronsDefaults) {
  // dp is 16 / 2, and a step has one micro-batch on each pipeline.
  expect_keys(
      "torchrun --nproc_per_node=8 --nnodes 2 pretrain_gpt.py " + size_flags +
          "--tensor-model-parallel-size 2",
      "cluster.devices=16; training.global_batch=16; model.ffn_hidden=4096; model.family=gpt;"
      "training.precision=fp32; parallel.zero=0; parallel.sequence_parallel=false;"
      "software.dp_overlap=false; model.dropout=true; model.top_k=absent");
}

TEST(MegatronFlags, MapToKeys) {
  const std::string pp = "--pipeline-model-parallel-size ";
  const std::vector<std::pair<std::string, std::string>> cases{
      // 8 x 1024 / 3 is 2730, and the multiple of 64 below it is 2688.
      {"--swiglu",
       "model.ffn_hidden=2688; model.family=llama; model.biases=true; model.norm=layernorm"},
      {"--num-query-groups 4", "model.kv_heads=absent"},
      {"--num-query-groups 4 --group-query-attention", "model.kv_heads=4"},
      {"--position-embedding-type rope --max-position-embeddings 512",
       "model.positions=rope; model.max_positions=absent"},
      {"--window-size 127,0", "model.sliding_window=128"},
      {"--fp16", "training.grad_precision=fp16"},
      {"--bf16 --fp8-format hybrid", "training.precision=fp8; training.grad_precision=fp32"},
      {"--recompute-granularity full --recompute-method block --recompute-num-layers 3",
       "training.recompute=full; training.recompute_layers=3"},
      {"--checkpoint-activations",
       "training.recompute=full; software.base=megatron-2022; software.attention=unfused"},
      {pp + "2 --num-layers-per-virtual-pipeline-stage 2",
       "parallel.schedule=interleaved; parallel.virtual_stages=3; software.pp_overlap=true"},
      {pp + "4 --decoder-first-pipeline-num-layers 0", "parallel.stage_split=0, 4, 4, 4"},
      {pp + "2 --pipeline-model-parallel-layout Et|(t*4|)*2,tttL",
       "parallel.stage_split=1, 4, 4, 3; parallel.virtual_stages=2"},
      {"--num-experts 8 --moe-layer-freq ([0]*2+[1,0]*5)",
       "model.top_k=2; model.dense_layers=2; model.expert_layer_period=2"},
      {"--use-megatron-fsdp", "parallel.zero=3"},
      {"", "software.attention=unfused; software.loss=unfused; model.gelu=tanh"},
      {"--bf16 --cross-entropy-loss-fusion", "software.attention=flash; software.loss=fused-fp32"},
      {"--cross-entropy-loss-fusion --cross-entropy-fusion-impl te", "software.loss=fused"},
      {"--bf16 --use-megatron-fsdp", "training.grad_precision=bf16"},
      {"--bf16 --use-megatron-fsdp --megatron-fsdp-main-grads-dtype fp32",
       "training.grad_precision=fp32"},
      {"--position-embedding-type rope --rotary-base 500000 --norm-epsilon 1e-6 --use-rope-scaling",
       "model.rope.theta=500000; model.norm_epsilon=1e-06; model.rope.scaling=llama3"},
      // What costs nothing doesn't hold up the prediction.
      {"--norm-epsilon $EPSILON", "model.norm_epsilon=absent"},
      {"--tensor-model-parallel-size 4 --tensor-parallel-num-weight-shards 4", "parallel.tp=4"},
      // MindSpeed.
      {"--num-experts 8 --moe-layer-freq -1 --first-k-dense-replace -1 --n-shared-experts -1",
       "model.experts=8; model.dense_layers=absent; model.shared_expert_ffn_hidden=absent"},
      {pp + "3 --noop-layers 0,11", "model.layers=10; parallel.stage_split=3, 4, 3"},
      {pp + "2 --schedules-method dualpipev", "parallel.schedule=dualpipe-v"},
      {"--context-parallel-size 2 --context-parallel-algo ulysses_cp_algo",
       "parallel.sp=2; parallel.sp_style=ulysses"},
      {"--num-experts 8 --tensor-model-parallel-size 2 --expert-model-parallel-size 2 "
       "--moe-tp-extend-ep",
       "parallel.ep=4; parallel.expert_tp=1"},
  };
  for (const auto& [flags, keys] : cases) expect_keys(size_flags + flags, keys);
}

TEST(MegatronFlags, TheWorldSizeComesFromTheLauncherOrSlurm) {
  const std::string job = " pretrain_gpt.py " + size_flags;
  expect_keys("#SBATCH -N 4\n#SBATCH --ntasks-per-node=8\nsrun python" + job, "cluster.devices=32");
  expect_keys("#SBATCH --nodes=3 --gres=gpu:a100:4\nsrun python" + job, "cluster.devices=12");
  expect_keys("#SBATCH --nodes=4\ntorchrun --nnodes ${SLURM_NNODES:-1} --nproc-per-node 2" + job,
              "cluster.devices=8");
  expect_keys("#SBATCH -N 2 --ntasks-per-node 1 --gpus-per-node 8\nsrun $RUN" + job,
              "cluster.devices=16");
  expect_keys("torchrun --nnodes 1:4 --nproc-per-node 8" + job, "cluster.devices=");
  expect_keys(size_flags, "cluster.devices=; training.global_batch=");
}

TEST(MegatronFlags, WhatIsLeftOutIsNamed) {
  const Imported config = imported(
      "python pretrain_gpt.py " + size_flags +
      "--global-batch-size 8 --lr 1 --optimizer lion \\\n"
      "--tensor-model-parallel-size $TP --novelty --wandb-exp-name 'try --swiglu' --bf16 $MORE");
  EXPECT_THAT(config.unmodelled, ElementsAre("--optimizer lion"));
  EXPECT_THAT(config.unknown, ElementsAre("--novelty"));
  EXPECT_THAT(config.undetermined, Contains("parallel.tp: --tensor-model-parallel-size (line 2): "
                                            "$TP is not set in the script"));
  EXPECT_THAT(config.undetermined, Contains("any further flags: $MORE is not set in the script"));
  EXPECT_EQ(config.find("model.family")->text, "gpt");
}

TEST(MegatronFlags, ACostlyFlagIsNamedEvenIfItLooksLikeAHarmlessOne) {
  for (const std::string flag :
       {"--dataloader-inter-document-masking", "--moe-router-padding-for-fp8",
        "--log-max-attention-logit", "--train-sync-interval 1"})
    EXPECT_THAT(imported(size_flags + flag).unmodelled, ElementsAre(flag));
}

TEST(MegatronLog, ValuesThatMegatronFillsInRefuseNothing) {
  const std::string log =
      "  expert_tensor_parallel_num_weight_shards ... 2\n"
      "  expert_tensor_parallel_size ................ 2\n"
      "  hidden_size ................................ 64\n"
      "  layernorm_epsilon .......................... 1e-06\n"
      "  tensor_model_parallel_size ................. 4\n"
      "  tensor_parallel_num_weight_shards .......... ";
  expect_keys(log + "4\n--- end of arguments ---", "parallel.tp=4; model.norm_epsilon=1e-06");
  EXPECT_THAT(import_refusal(log + "8\n--- end of arguments ---"), HasSubstr("file:6: "));
}

TEST(MegatronFlags, LaunchesThatDifferLeaveTheDifferenceOpen) {
  const std::string job = "python pretrain_gpt.py " + size_flags;
  expect_keys("if [ -f x ]; then " + job + "--bf16; else " + job + "--fp16; fi",
              "training.precision=; model.layers=12");
  const std::string narrow = job + "--grad-reduce-in-bf16 --main-grads-dtype bf16 ";
  EXPECT_THAT(
      imported("if [ -f x ]; then " + narrow + "--bf16; else " + narrow + "--fp16; fi").unknown,
      ElementsAre());
}

TEST(MegatronFlags, OtherArchitecturesAreRefusedByName) {
  EXPECT_EQ(import_refusal(size_flags + "\n--img-h 336"),
            "file:2: --img-h is '336', but a multimodal model is not modelled.");
  for (const std::string flags :
       {"--position-embedding-type relative", "--mm-model nowhere.json",
        "--hybrid-layer-pattern M?M", "--experimental-attention-variant gdn2",
        "--lora-target-modules embed_tokens", "--tp-2d", "--tensor-parallel-num-weight-shards 2",

        "--moe-layer-freq [1]*6+[0]*5 --num-experts 4",
        "--moe-layer-freq [1]*99999*99999 --num-experts 4", "--hidden-size big",
        "--window-size 8,8"}) {
    EXPECT_THAT(import_refusal(size_flags + flags), HasSubstr("file:1: " + split(flags, " ")[0]));
  }
  EXPECT_THAT(import_refusal("python pretrain_bert.py " + size_flags),
              HasSubstr("pretrain_bert.py"));
  EXPECT_THAT(import_refusal("model: llama3-8b"), HasSubstr("Is it the right file?"));
}

TEST(MegatronLog, GivesItsArgumentsAndTheTokenizersSize) {
  const std::string arguments =
      "[default0]:using world size: 8, data-parallel-size: 4\n"
      "[default0]:  add_bias_linear ......... False\n"
      "[default0]:  bf16 .................... True\n"
      "[default0]:  cp_comm_type ............ ['a2a']\n"
      "[default0]:  context_parallel_size ... 2\n"
      "[default0]:  hidden_size ............. 64\n"
      "[default0]:  img_h ................... 224\n"
      "[default0]:  num_experts ............. None\n"
      "[default0]:  swiglu .................. False\n";
  expect_keys(
      arguments + "--- end of arguments ---\n > padded vocab (size: 999) with 25 dummy tokens",
      "cluster.devices=8; model.hidden=64; model.vocab=999; model.biases=false; model.family=gpt;"
      "training.precision=bf16; parallel.sp_style=ulysses; model.experts=absent");
  EXPECT_THAT(import_refusal(arguments),
              HasSubstr("file:9: the log ends inside its list of arguments"));
}

std::string hugging_face(const std::string& type, const std::string& more = "") {
  return R"({"model_type": ")" + type + R"(", "num_hidden_layers": 4, "hidden_size": 64,
    "intermediate_size": 96, "num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": 100)" +
         more + "}";
}

TEST(HuggingFace, EachTypeBringsItsOwnParts) {
  expect_keys(hugging_face("llama"),
              "model.kv_heads=2; model.tied_embeddings=false; model.qkv_bias=absent");
  expect_keys(hugging_face("mistral", R"(, "sliding_window": 32)"), "model.sliding_window=32");
  expect_keys(hugging_face("qwen2", R"(, "sliding_window": 32)"),
              "model.qkv_bias=true; model.sliding_window=absent");
  expect_keys(hugging_face("qwen3"), "model.qk_norm=true; model.head_dim=128");
  expect_keys(hugging_face("mixtral", R"(, "num_local_experts": 8, "num_experts_per_tok": 2)"),
              "model.experts=8; model.top_k=2");
  // Qwen counts layers from 1, so a step of 2 means layers 1 and 3 from 0.
  expect_keys(hugging_face("qwen3_moe", R"(, "num_experts": 8, "num_experts_per_tok": 2,
                "moe_intermediate_size": 16, "decoder_sparse_step": 2)"),
              "model.dense_layers=1; model.expert_layer_period=2; model.expert_ffn_hidden=16");
  expect_keys(hugging_face("deepseek_v2", R"(, "qk_nope_head_dim": 8, "qk_rope_head_dim": 4,
                "v_head_dim": 8, "kv_lora_rank": 32, "q_lora_rank": null, "n_routed_experts": 8,
                "num_experts_per_tok": 2, "moe_intermediate_size": 16, "n_shared_experts": 2,
                "first_k_dense_replace": 1)"),
              "model.shared_expert_ffn_hidden=32; model.q_lora_rank=absent; model.dense_layers=1");
  expect_keys(
      R"({"model_type": "gpt2", "n_layer": 2, "n_embd": 8, "n_head": 2, "vocab_size": 9, "n_positions": 16})",
      "model.family=gpt; model.max_positions=16; model.tied_embeddings=true; model.dropout=true");
}

// The expected values are those of transformers' config classes.
TEST(HuggingFace, AnAbsentFieldHasTheDefaultOfItsClass) {
  const auto only = [](const std::string& type) { return R"({"model_type": ")" + type + "\"}"; };
  expect_keys(only("deepseek_v3"),
              "model.experts=256; model.q_lora_rank=1536; model.shared_expert_ffn_hidden=2048;"
              "model.dense_layers=3; model.layers=61; model.mtp_layers=1; model.router.scale=2.5;"
              "model.router.score=sigmoid; model.router.groups=8; model.router.bias=true");
  expect_keys(only("llama"),
              "model.ffn_hidden=11008; model.kv_heads=absent; model.norm_epsilon=1e-06");
  expect_keys(only("mistral"), "model.kv_heads=8; model.sliding_window=4096");
  expect_keys(only("mixtral"),
              "model.experts=8; model.rope.theta=1000000; model.norm_epsilon=1e-05");
  expect_keys(only("qwen3_moe"),
              "model.experts=128; model.kv_heads=4; model.router.normalize=false");
  expect_keys(only("gpt2"), "model.hidden=768; model.max_positions=1024");
}

TEST(HuggingFace, AWindowBesideExpertsCoversEveryLayer) {
  expect_keys(hugging_face("qwen3_moe", R"(, "use_sliding_window": true, "sliding_window": 32,
                "max_window_layers": 4)"),
              "model.sliding_window=32");
}

TEST(HuggingFace, RopeIsReadAsEitherVersionWritesIt) {
  const std::string keys =
      "model.rope.theta=1000000; model.rope.scaling=yarn; model.rope.factor=4;"
      "model.rope.original_positions=32768";
  expect_keys(hugging_face("qwen2", R"(, "rope_theta": 1e6, "rope_scaling": {"type": "yarn",
                "factor": 4.0, "original_max_position_embeddings": 32768})"),
              keys);
  expect_keys(hugging_face("qwen2", R"(, "rope_parameters": {"rope_theta": 1e6,
                "rope_type": "yarn", "factor": 4.0})"),
              keys);
}

TEST(HuggingFace, ReadsTheNumbersThatOnlyPythonWrites) {
  expect_keys(hugging_face("mistral", R"(, "limit": [0.0, Infinity, -Infinity, NaN],
                "note": "\" NaN", "sliding_window": Infinity)"),
              "model.hidden=64; model.sliding_window=absent");
}

TEST(HuggingFace, RefusesByNameAndLine) {
  EXPECT_THAT(import_refusal(hugging_face("falcon")),
              HasSubstr("file:1: model_type is \"falcon\", which is not modelled"));
  EXPECT_THAT(import_refusal(hugging_face("llama", R"(, "hidden_act": "relu")")),
              HasSubstr("file:2: hidden_act"));
  EXPECT_THAT(import_refusal(hugging_face("llama", R"(, "head_dim": "8")")),
              HasSubstr("whole number"));
  EXPECT_THAT(import_refusal(hugging_face("llama", ",")),
              HasSubstr("file:2: this is not valid JSON"));
  EXPECT_THAT(import_refusal(hugging_face("deepseek_v2")),
              HasSubstr("num_experts_per_tok is missing"));
  EXPECT_THAT(import_refusal(hugging_face("llama", R"(, "head_dim": NaN)")),
              HasSubstr("file:2: head_dim is \"NaN\""));
  EXPECT_THAT(import_refusal(hugging_face("llama", R"(, "num_kv_shared_layers": 2)")),
              HasSubstr("file:2: num_kv_shared_layers is 2, which may change the model's shape"));
  EXPECT_THAT(import_refusal(hugging_face("gemma4_text")),
              HasSubstr("hidden_size_per_layer_input is 256"));
  EXPECT_THAT(import_refusal(hugging_face("gpt_oss", R"(, "layer_types": ["full_attention"])")),
              HasSubstr("layer_types lists 1 layers"));
}

}  // namespace
}  // namespace stepcast::test
