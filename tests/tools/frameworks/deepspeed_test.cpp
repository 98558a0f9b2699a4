#include "imported_job.h"

namespace stepcast::test {
namespace of_deepspeed {
namespace {

using testing::HasSubstr;

const std::string auto_json = R"({
  "train_batch_size": "auto",
  "train_micro_batch_size_per_gpu": "auto",
  "gradient_accumulation_steps": "auto",
  "bf16": {"enabled": "auto"},
  "zero_optimization": {
    "stage": 3,
    "reduce_bucket_size": "auto",
    "stage3_max_live_parameters": 1e9,
    "offload_optimizer": {"device": "cpu"},
    "offload_param": {"device": "cpu"}
  }
})";
const std::string flags =
    " --model_name_or_path meta-llama/Meta-Llama-3.1-8B-Instruct --block_size 1024 --bf16 True "
    "--per_device_train_batch_size 2 --gradient_accumulation_steps 4 --gradient_checkpointing";
// 2 x 4 x 16 sequences, and a bucket of 4,096 squared.
const std::string its_keys =
    "model.base=llama3-8b software.base=deepspeed cluster.devices=16 training.global_batch=128 "
    "training.micro_batch=2 training.seq_len=1024 training.precision=bf16 training.recompute=full "
    "parallel.zero=3 training.offload=optimizer software.dp_overlap=true "
    "software.bucket_size=16777216";

TEST(DeepSpeed, AScriptAJsonAndAcceleratesYamlGiveTheSameJob) {
  const Scratch scratch;
  const ImportedJob job = imported_job("ds.json", auto_json, "--set cluster.devices=16 --" + flags);
  expect_keys(job, its_keys);
  EXPECT_EQ(job.warnings, "warning: not modelled: zero_optimization.offload_param.device cpu\n");
  expect_keys(
      imported_job("a.sh",
                   "deepspeed --num_nodes 2 --num_gpus 8 train.py --deepspeed ds.json" + flags),
      its_keys);
  expect_keys(imported_job("acc.yaml",
                           "distributed_type: DEEPSPEED\nnum_processes: 16\ndeepspeed_config:\n  "
                           "deepspeed_config_file: ds.json\n",
                           "--" + flags),
              its_keys);
  expect_keys(imported_job("b.sh", "accelerate launch --config_file acc.yaml train.py" + flags),
              its_keys);
}

TEST(DeepSpeed, WithoutTheTrainersFlagsAutoStaysOpen) {
  const Scratch scratch;
  expect_keys(
      imported_job("ds.json", auto_json),
      "model.base=open cluster.devices=open training.seq_len=open training.micro_batch=open "
      "training.global_batch=open training.precision=open training.recompute=open "
      "software.bucket_size=open parallel.zero=3");
}

TEST(DeepSpeed, AccelerateCanHoldTheStageItself) {
  const Scratch scratch;
  write("tiny/config.json", R"({"model_type": "llama", "hidden_size": 256, "num_hidden_layers": 6,
      "num_attention_heads": 4, "intermediate_size": 512, "vocab_size": 1000})");
  const ImportedJob job = imported_job(
      "acc.yaml", R"(distributed_type: DEEPSPEED
mixed_precision: fp16
num_processes: 4
deepspeed_config: {zero_stage: 1, gradient_accumulation_steps: 3, offload_optimizer_device: none}
)",
      R"(-- --model_name_or_path tiny --max_length 512 --lora_r 8 --lora_target_modules q_proj v_proj --gradient_checkpointing --gradient_checkpointing_kwargs {"every_n_layers":4})");
  // The Trainer's default is 8 sequences for each device.
  expect_keys(job,
              "model.hidden=256 training.precision=fp16 parallel.zero=1 software.dp_overlap=false "
              "training.global_batch=96 training.lora_rank=8 training.lora_targets=[qkv] "
              "training.recomputed_layer_ids=[0,4] training.offload=-");
  EXPECT_THAT(job.warnings, HasSubstr("sequences that are shorter than --max_length"));
}

TEST(DeepSpeed, BadInputIsRefusedAtItsPlace) {
  const Scratch scratch;
  const std::string fixed =
      "{\"train_batch_size\": 64,\n\"train_micro_batch_size_per_gpu\": 4, "
      "\"gradient_accumulation_steps\": 2}";
  expect_keys(imported_job("ds.json", "// A comment.\n" + fixed),
              "cluster.devices=8 parallel.zero=0");
  EXPECT_THAT(import_refusal("ds.json", fixed, "--set cluster.devices=4"),
              HasSubstr("ds.json:1: train_batch_size is '64'"));
  EXPECT_THAT(import_refusal("ds.json", fixed, "-- --per_device_train_batch_size 2"),
              HasSubstr("Make them agree"));
  EXPECT_THAT(import_refusal("ds.json", fixed, "-- --load_in_4bit"),
              HasSubstr("quantised weights"));
  EXPECT_THAT(import_refusal("ds.json", "{\"zero_optimization\": {,}}"),
              HasSubstr("not valid JSON"));
  EXPECT_THAT(import_refusal("acc.yaml", "distributed_type: MULTI_GPU\n"),
              HasSubstr("doesn't use DeepSpeed"));
  EXPECT_THAT(import_refusal("a.sh", "deepspeed dpo_train.py --deepspeed ds.json"),
              HasSubstr("preferences"));
  EXPECT_THAT(import_refusal("a.sh", "python train.py --per_device_train_batch_size 2"),
              HasSubstr("names DeepSpeed's config"));
}

TEST(DeepSpeed, WhatItWouldRejectOrReadOtherwiseIsNotMisread) {
  const Scratch scratch;
  const std::string on_16 = "--set cluster.devices=16 --";
  expect_keys(imported_job("ds.json", R"({"zero_optimization": true})"), "parallel.zero=1");
  EXPECT_THAT(import_refusal("ds.json", R"({"train_batch_size": 8, "bf16": {"enabled": true},
                                            "fp16": {"enabled": true}})"),
              HasSubstr("takes only one"));
  // The Trainer fills in 2 and 4, which make 128.
  EXPECT_THAT(import_refusal("ds.json", R"({"train_batch_size": 64,
      "train_micro_batch_size_per_gpu": "auto", "gradient_accumulation_steps": "auto"})",
                             on_16 + flags),
              HasSubstr("2 x 4 x 16"));
  EXPECT_THAT(import_refusal("ds.json", auto_json, on_16 + " block_size=512"),
              HasSubstr("must be flags"));
  EXPECT_THAT(import_refusal("ds.json", "{\n\"train_batch_size\": 8,\n}"),
              HasSubstr("ds.json:3: this is not valid JSON. Remove the comma"));
}

TEST(Fsdp, ComesFromTheTrainersFlagsOrAcceleratesYaml) {
  const Scratch scratch;
  const std::string launch = "torchrun --nnodes 2 --nproc_per_node 8 train.py" + flags;
  const auto job = [&](const std::string& fsdp) {
    const ImportedJob imported = imported_job("a.sh", launch + fsdp, "--set cluster=dgx-h100");
    EXPECT_EQ(imported.warnings, "") << fsdp;
    return imported;
  };
  expect_keys(job(" --fsdp"),
              "software.base=transformers parallel.zero=3 parallel.zero_group=- "
              "training.global_batch=128 training.recompute=full software.dp_overlap=-");
  expect_keys(job(" --fsdp 'hybrid_shard auto_wrap'"), "parallel.zero=3 parallel.zero_group=8");
  expect_keys(job(" --fsdp no_shard"), "parallel.zero=0");
  const std::string kept = "parallel.zero=3 software.reshard_after_forward=false";
  expect_keys(job(" --fsdp shard_grad_op"), kept);
  expect_keys(job(R"( --fsdp --fsdp_config '{"reshard_after_forward": false}')"), kept);
  write("fsdp.json", R"({"fsdp_reshard_after_forward": false, "version": 2})");
  expect_keys(job(" --fsdp --fsdp_config fsdp.json"), kept);

  const std::string yaml = R"(distributed_type: FSDP
mixed_precision: bf16
num_processes: 16
fsdp_config: {fsdp_version: 2, fsdp_activation_checkpointing: true}
parallelism_config:
  parallelism_config_dp_replicate_size: 2
  parallelism_config_dp_shard_size: 2
  parallelism_config_cp_size: 2
  parallelism_config_tp_size: 2
)";
  // 4 data-parallel ranks take the Trainer's 8 sequences each. 2 x 2 ranks share the weights.
  expect_keys(imported_job("acc.yaml", yaml, "--"),
              "training.global_batch=32 training.precision=bf16 training.recompute=full "
              "parallel.tp=2 parallel.sp=2 parallel.sp_style=allgather parallel.zero_group=4");
  EXPECT_THAT(import_refusal("acc.yaml", yaml, "--set cluster.devices=32 --"),
              HasSubstr("need 16 devices"));
  EXPECT_THAT(import_refusal("a.sh", launch + " --fsdp half_shard"), HasSubstr("'half_shard'"));
  EXPECT_THAT(import_refusal("ds.json", auto_json, "-- --fsdp"), HasSubstr("both"));
}

TEST(DeepSpeed, ALogGivesTheBatchAndItsStepTime) {
  const Scratch scratch;
  const ImportedJob job =
      imported_job("a.log", R"([t] [INFO] [config.py:1:print] DeepSpeedEngine configuration:
[t] [INFO] [config.py:2:print]   gradient_accumulation_steps .. 2
[t] [INFO] [config.py:2:print]   train_batch_size ............. 64
[t] [INFO] [config.py:2:print]   train_micro_batch_size_per_gpu  4
[t] [INFO] [config.py:3:print_user_config]   json = {
    "bf16": {"enabled": true},
    "zero_optimization": {"stage": 2}
}
[t] [INFO] epoch=0/micro_step=20/global_step=10, RunningAvgSamplesPerSec=9.0, CurrSamplesPerSec=9.0, MemAllocated=1.0GB, MaxMemAllocated=3.0GB
[t] [INFO] epoch=0/micro_step=40/global_step=20, RunningAvgSamplesPerSec=20.0, CurrSamplesPerSec=25.6, MemAllocated=1.0GB, MaxMemAllocated=3.0GB
)");
  expect_keys(job,
              "cluster.devices=8 training.global_batch=64 training.micro_batch=4 parallel.zero=2 "
              "model.base=open");
  EXPECT_THAT(job.config, HasSubstr("the median step takes 2.5 s"));
}

}  // namespace
}  // namespace of_deepspeed
}  // namespace stepcast::test
