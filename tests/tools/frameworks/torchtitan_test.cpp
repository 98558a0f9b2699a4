#include "imported_job.h"
#include "tools/frameworks/import_file.h"

namespace stepcast::test {
namespace titan {
namespace {

using testing::HasSubstr;

const std::string toml = R"([job]
description = "a test"
[model]
name = "llama3"
flavor = "8B"
[training]
local_batch_size = 8
seq_len = 4_096
[parallelism]
data_parallel_replicate_degree = 2
tensor_parallel_degree = 2
pipeline_parallel_degree = 2
pipeline_parallel_microbatch_size = 2
pipeline_parallel_schedule = "Interleaved1F1B"
[activation_checkpoint]
mode = "selective"
selective_ac_option = 'op'
)";
const std::string on_32 = "--set cluster=dgx-h100 --set cluster.devices=32";

TEST(Torchtitan, ATomlFileGivesTheLayoutAndTheBatch) {
  const Scratch scratch;
  const ImportedJob job = imported_job("a.toml", toml, on_32);
  // dp is 32 / (2 x 2) = 8, in 2 groups of 4. With the two ends, 34 places make 9, 9, 8 and 8.
  expect_keys(job,
              "model.base=llama3-8b software.base=torchtitan training.seq_len=4096 "
              "training.global_batch=64 training.micro_batch=2 training.recompute=per-op "
              "parallel.tp=2 parallel.pp=2 parallel.zero=3 parallel.zero_group=4 "
              "parallel.schedule=interleaved parallel.virtual_stages=2 "
              "parallel.stage_split=[8,9,8,7] software.cuda_graphs=-");
  EXPECT_EQ(job.warnings, "");
  EXPECT_EQ(prediction_of(job)["parameters"], 8'030'261'248);
}

TEST(Torchtitan, WhatDependsOnTheDevicesStaysOpenWithoutThem) {
  const Scratch scratch;
  const ImportedJob job = imported_job("a.toml", toml);
  expect_keys(job,
              "cluster.devices=open training.global_batch=open parallel.zero_group=open "
              "training.micro_batch=2");
  EXPECT_THAT(job.warnings, HasSubstr("Give --set cluster.devices=N to `import`"));
}

TEST(Torchtitan, FlagsOverrideTheFile) {
  const Scratch scratch;
  const ImportedJob job = imported_job(
      "a.toml", toml,
      on_32 +
          " -- --model.converters=quantize.linear.float8 --compile.enable --frobnicate 3 "
          "--activation-checkpoint.selective-ac-option 12 --optimizer.implementation foreach");
  expect_keys(job,
              "training.precision=fp8 training.precision_recipe.base=tensorwise "
              "training.fp8_head=true software.compile=true training.recompute=full "
              "training.recomputed_layer_ids=[11,23]");
  EXPECT_THAT(job.warnings, HasSubstr("not modelled: optimizer.implementation foreach"));
  EXPECT_THAT(job.warnings, HasSubstr("unknown, so not modelled: frobnicate"));
}

TEST(Torchtitan, AShortIndentedFileIsReadButAnOverrideWithoutDashesIsRefused) {
  const Scratch scratch;
  const std::string indented = "  [ model ]\n  name = 'llama3'\n  flavor = '70B'\n";
  expect_keys(imported_job("a.toml", indented, on_32), "model.base=llama3-70b");
  EXPECT_THAT(import_refusal("a.toml", toml, on_32 + " -- training.seq_len=1024"),
              HasSubstr("must be flags"));
}

TEST(Torchtitan, TheNamesOfEarlyVersionsAreRead) {
  const Scratch scratch;
  expect_keys(imported_job("a.toml", R"([model]
name = "llama3"
flavor = "70B"
[training]
batch_size = 4
tensor_parallel_degree = 8
compile = true
[experimental]
enable_async_tensor_parallel = true
pipeline_parallel_degree = 2
pipeline_parallel_split_points = ["layers.41"]
[float8]
enable_float8_linear = true
)",
                           on_32),
              "training.global_batch=8 parallel.tp=8 parallel.stage_split=[41,39] "
              "software.compile=true software.tp_overlap=true training.precision=fp8");
}

TEST(Torchtitan, AScriptNamesItsFileOrItsFunction) {
  const Scratch scratch;
  write("configs/a.toml", toml);
  expect_keys(imported_job("old.sh",
                           "F=${F:-configs/a.toml}\ntorchrun --nnodes 2 --nproc_per_node 8 -m "
                           "torchtitan.train --job.config_file $F --training.seq_len 512\n"),
              "cluster.devices=16 training.global_batch=32 training.seq_len=512");
  const std::string script =
      "torchrun --nproc_per_node=$N -m torchtitan.train --module deepseek_v3 "
      "--config deepseek_v3_16b --training.num-tokens-per-microbatch-per-dp-rank 8192 "
      "--compile.no-enable \"$@\"\n";
  const ImportedJob job = imported_job(
      "new.sh", script, "--env N=16 --set cluster=dgx-h100 -- activation-checkpoint:full");
  expect_keys(job,
              "training.micro_batch=2 training.global_batch=32 parallel.ep=8 parallel.expert_tp=1 "
              "training.recompute=full software.loss=chunked software.compile=false");
  // DeepSeek-V2-Lite's published size.
  EXPECT_EQ(prediction_of(job)["parameters"], 15'706'484'224);
  EXPECT_THAT(imported_job("new.sh", script).warnings, HasSubstr("any further flags"));
}

TEST(Torchtitan, BadInputIsRefusedAtItsPlace) {
  const Scratch scratch;
  EXPECT_THAT(import_refusal("a.toml", toml + "[compile\n"),
              HasSubstr("a.toml:18: this is not valid TOML"));
  EXPECT_THAT(import_refusal("a.toml", toml + "[compile]\nenable = 'maybe'\n"),
              HasSubstr("a.toml:19: compile.enable is 'maybe'"));
  EXPECT_THAT(import_refusal("a.toml", toml, "--set cluster.devices=12"),
              HasSubstr("a multiple of 8 devices"));
  EXPECT_THAT(
      import_refusal("a.toml", toml, "-- --parallelism.pipeline_parallel_schedule LoopedBFS"),
      HasSubstr("is 'LoopedBFS', but `import` reads only GPipe"));
  EXPECT_THAT(import_refusal("a.toml", toml, "-- --model.name flux"), HasSubstr("diffusion"));
  EXPECT_THAT(import_refusal("a.sh", "python -m torchtitan.train --module ours --config big"),
              HasSubstr("a.sh:1: config is 'big', but that function of ours is Python"));
  EXPECT_THAT(import_refusal("a.sh", "python -m torchtitan.train --job.config_file gone.toml"),
              HasSubstr("no such file"));
  expect_keys(imported_job("a.toml", toml, "-- --model.flavor 9B"),
              "model.base=open parallel.stage_split=open");
}

const std::string log =
    R"([rank0]:[titan] INFO - Building device mesh with parallelism: pp=1, dp_replicate=1, dp_shard=4, cp=1, tp=2, ep=1, etp=1
[rank0]:[titan] INFO - Model llama3 8B size: 8,030,261,248 total parameters
[rank0]:[titan] INFO - Applied full activation checkpointing to the model
[rank0]:[titan] INFO - Trainer is initialized with local batch size 2, global batch size 16, gradient accumulation steps 2, sequence length 8192, total steps 40 (warmup 2)
[rank0]:[titan] INFO - step:  1  loss: 12.2  memory: 30.00GiB(37.9%)  tps: 100  tflops: 5.79
[rank0]:[titan] INFO - step: 10  loss: 10.1  memory: 41.50GiB(52.4%)  tps: 4,000  tflops: 231.6
[rank0]:[titan] INFO - validate step: 10  loss: 10.1  memory: 20.00GiB(25.3%)  tps: 16,000
[rank0]:[titan] INFO - step: 20  loss:  9.0  memory: 41.50GiB(52.4%)  tps: 4,096  tflops: 237.2
[rank0]:[titan] INFO - step: 30  loss:  8.2  memory: 41.50GiB(52.4%)  tps: 4,200  tflops: 243.2
)";

TEST(Torchtitan, ALogGivesTheJobAndItsStepTime) {
  const Scratch scratch;
  const ImportedJob job = imported_job("a.log", log);
  expect_keys(
      job,
      "model.base=llama3-8b cluster.devices=8 training.global_batch=16 training.micro_batch=2 "
      "parallel.tp=2 training.recompute=full training.precision=open training.master_weights=open");
  // 16 x 8,192 tokens on 8 devices, each at the median of 4,096 a second.
  EXPECT_THAT(job.config, HasSubstr("the median step takes 4 s"));
  std::vector<std::string> given{"cluster=dgx-h100", "training.precision=bf16",
                                 "training.master_weights=true"};
  EXPECT_THAT(
      [&] { read_logged_job(log, "a.log", given); },
      testing::ThrowsMessage<InputError>(HasSubstr("doesn't show software.reshard_after_forward")));
  given.emplace_back("software.reshard_after_forward=true");
  const LogFigures figures = read_logged_job(log, "a.log", given).figures;
  EXPECT_DOUBLE_EQ(figures.step_seconds, 4);
  EXPECT_EQ(figures.reserved_gib, 41.5);
}

TEST(Torchtitan, APrintedConfigSettlesTheRest) {
  const Scratch scratch;
  expect_keys(
      imported_job("a.log", R"([rank0]:[titan] INFO - Running with configs: {
[rank0]:  "training": {"dtype": "bfloat16", "mixed_precision_param": "bfloat16"},
[rank0]:  "parallelism": {"fsdp_reshard_after_forward": "never"}
[rank0]:}
)" + log),
      "training.precision=bf16 training.master_weights=false software.reshard_after_forward=false");
}

}  // namespace
}  // namespace titan
}  // namespace stepcast::test
