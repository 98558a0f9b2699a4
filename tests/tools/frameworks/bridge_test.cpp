#include "imported_job.h"

namespace stepcast::test {
namespace of_bridge {
namespace {

using testing::HasSubstr;

const std::string saved = R"(_target_: megatron.bridge.training.config.ConfigContainer
comm_overlap:
  _target_: megatron.bridge.training.comm_overlap.CommOverlapConfig
  data_parallel_size: 4
  overlap_grad_reduce: null
  tp_comm_overlap: true
ddp:
  grad_reduce_in_fp32: true
  overlap_grad_reduce: false
  use_distributed_optimizer: true
mixed_precision:
  bf16: true
  fp8: hybrid
  fp8_recipe: tensorwise
  grad_reduce_in_fp32: false
model:
  _target_: megatron.bridge.models.gpt_provider.GPTModelProvider
  activation_func:
    _call_: false
    _target_: torch.nn.functional.silu
  add_bias_linear: false
  attention_dropout: 0.0
  ffn_hidden_size: 1024
  fp8: null
  gated_linear_unit: true
  hidden_dropout: 0.0
  hidden_size: 256
  normalization: RMSNorm
  num_attention_heads: 8
  num_layers: 4
  num_query_groups: 2
  pipeline_model_parallel_layout:
  - [embedding, decoder]
  - [decoder, decoder, decoder, loss]
  pipeline_model_parallel_size: 2
  position_embedding_type: rope
  seq_length: 512
  sequence_parallel: true
  share_embeddings_and_output_weights: false
  should_pad_vocab: false
  tensor_model_parallel_size: 2
  vocab_size: 1000
optimizer:
  _target_: megatron.bridge.training.config.OptimizerConfig
  optimizer_offload_fraction: 0.0
peft: null
train:
  global_batch_size: 32
  micro_batch_size: 2
)";

std::string saved_with(const std::string& from, const std::string& to) {
  return std::string(saved).replace(saved.find(from), from.size(), to);
}

TEST(Bridge, PrecisionAndOverlapSectionsOverrideTheModels) {
  const Scratch scratch;
  const ImportedJob job = imported_job("run_config.yaml", saved, "--set cluster=dgx-h100");
  expect_keys(
      job,
      "cluster.devices=16 model.kv_heads=2 model.tied_embeddings=false training.precision=fp8 "
      "training.precision_recipe.base=tensorwise training.grad_precision=bf16 parallel.zero=1 "
      "parallel.stage_split=[1,3] software.dp_overlap=true software.tp_overlap=true "
      "software.bucket_size=134217728 software.vocab_multiple=1");
  EXPECT_EQ(job.warnings, "");
  // Two tables and a norm, and in each layer attention with 2 of 8 key heads, an MLP and two norms.
  EXPECT_EQ(prediction_of(job)["parameters"],
            2 * 1000 * 256 + 256 + 4 * (2 * 256 * 256 + 2 * 256 * 64 + 3 * 256 * 1024 + 2 * 256));
}

TEST(Bridge, LoraIsRead) {
  const Scratch scratch;
  expect_keys(imported_job("a.yaml", saved_with("peft: null",
                                                "peft: {_target_: megatron.bridge.peft.lora.LoRA, "
                                                "dim: 8, target_modules: [linear_qkv]}")),
              "training.lora_rank=8 training.lora_targets=[qkv]");
}

TEST(Bridge, WhatLiesInPythonIsRefused) {
  const Scratch scratch;
  EXPECT_THAT(import_refusal("a.yaml", saved_with("GPTModelProvider", "Gemma3ModelProvider")),
              HasSubstr("a.yaml:17: the model is a Gemma3ModelProvider"));
  EXPECT_THAT(import_refusal("a.yaml", saved.substr(0, saved.find("optimizer:\n"))),
              HasSubstr("not a whole saved config"));
  EXPECT_THAT(import_refusal("a.yaml", "train:\n  train_iters: 5\noptimizer:\n  lr: 0.1\n"),
              HasSubstr("overrides for a recipe"));
  expect_keys(
      imported_job("a.yaml", saved_with("data_parallel_size: 4", "data_parallel_size: null")),
      "cluster.devices=open");
}

TEST(Bridge, TheConfigFollowedByTheLogGivesTheStepTime) {
  const Scratch scratch;
  std::string log = saved;
  for (const std::string ms : {"9000.0", "250.0", "260.0", "240.0"})
    log += " [t] iteration 1/9 | elapsed time per iteration (ms): " + ms +
           " | global batch size: 32 |\n";
  EXPECT_THAT(imported_job("a.log", log).config, HasSubstr("the median step takes 0.25 s"));
}

}  // namespace
}  // namespace of_bridge
}  // namespace stepcast::test
