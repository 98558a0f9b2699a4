#include "imported_job.h"

namespace stepcast::test {
namespace of_maxtext {
namespace {

using testing::HasSubstr;

const std::string start = "python3 -m maxtext.trainers.pre_train.train configs/base.yml ";
const std::string on_v5p = "--set cluster=tpu-v5p --set cluster.devices=64";

TEST(MaxText, ACommandGivesTheMeshAndTheBatch) {
  const Scratch scratch;
  const ImportedJob job = imported_job(
      "a.sh",
      start +
          "model_name=mixtral-8x7b per_device_batch_size=1.5 gradient_accumulation_steps=2 "
          "ici_tensor_parallelism=2 ici_expert_parallelism=4 ici_data_parallelism=2 "
          "remat_policy=save_qkv_proj sparse_matmul=False capacity_factor=1.25 mu_dtype=bfloat16",
      on_v5p);
  // fsdp is 64 / (2 x 4 x 2) = 4, and the experts' axis shards the other weights too. 96 sequences
  // go through 32 data-parallel ranks at once.
  expect_keys(
      job,
      "training.global_batch=192 training.micro_batch=3 training.seq_len=2048 parallel.tp=2 "
      "parallel.ep=4 parallel.zero=3 parallel.zero_group=16 training.recompute=full "
      "training.saved_tensors=[q,k,v] software.expert_matmul=dense "
      "training.capacity_factor=1.25 training.moment_precision=[bf16,fp32]");
  EXPECT_EQ(job.warnings, "");
  // Mixtral 8x7B's published size.
  EXPECT_EQ(prediction_of(job)["parameters"], 46'702'792'704);
}

TEST(MaxText, TheModelsFileOverridesTheConfigAndArgumentsOverrideBoth) {
  const Scratch scratch;
  write("base.yml", "max_target_length: 512\nremat_policy: custom\nquery_proj: offload\n");
  write("models/ours.yml", "base_emb_dim: 512\nbase_num_decoder_layers: 3\nvocab_size: 1_000\n");
  expect_keys(
      imported_job("job.yml",
                   "base_config: base.yml\nmodel_name: ours\nbase_emb_dim: 64\ncontext: device\n",
                   on_v5p + " --env M_PER_DEVICE_BATCH_SIZE=2 -- base_num_decoder_layers=5"),
      "model.hidden=512 model.layers=5 model.vocab=1000 training.seq_len=512 "
      "training.global_batch=128 training.saved_tensors=[context] training.offloaded_tensors=[q]");
}

TEST(MaxText, AShortFileIsReadButAnOverrideWithDashesIsRefused) {
  const Scratch scratch;
  const std::string yaml = "model_name: llama3-8b\nper_device_batch_size: 2\n";
  const std::string on_16 = "--set cluster=tpu-v5p --set cluster.devices=16";
  expect_keys(imported_job("a.yml", yaml, on_16), "model.layers=32 training.global_batch=32");
  EXPECT_THAT(import_refusal("a.yml", yaml, on_16 + " -- --per_device_batch_size=1"),
              HasSubstr("KEY=VALUE"));
}

TEST(MaxText, TheScaleDoublesHeadsThenWidthThenDepth) {
  const Scratch scratch;
  expect_keys(imported_job("a.sh", start + "global_parameter_scale=32"),
              "model.layers=32 model.hidden=8192 model.heads=64 model.ffn_hidden=28672");
  expect_keys(imported_job("a.sh", start + "global_parameter_scale=2"),
              "model.layers=16 model.hidden=2048 model.heads=32 model.ffn_hidden=14336");
}

TEST(MaxText, SlicesAndCoresComeFromTheTopology) {
  const Scratch scratch;
  expect_keys(imported_job("a.sh", start + "compile_topology=v5p-32 compile_topology_num_slices=2",
                           "--set cluster=tpu-v5p"),
              "cluster.devices=32 cluster.scale_up.size=16 parallel.zero_group=16 "
              "training.global_batch=384");
  // 64 chips are 128 of JAX's devices.
  expect_keys(imported_job("a.sh", start + "per_device_batch_size=1",
                           "--set cluster=tpu-v7 --set cluster.devices=64"),
              "cluster.devices=64 training.global_batch=128 training.micro_batch=2");
}

TEST(MaxText, WhatTheFileDoesNotTellStaysOpen) {
  const Scratch scratch;
  expect_keys(imported_job("a.sh", start + "model_name=ours max_target_length=$L"),
              "model.base=open model.hidden=- training.seq_len=open cluster.devices=open "
              "training.global_batch=open parallel.zero=open");
  const ImportedJob job = imported_job(
      "a.sh",
      "export M_REMAT_POLICY=minimal\n" + start + "parameter_memory_host_offload=true new_thing=1",
      on_v5p);
  expect_keys(job, "training.recompute=open");
  EXPECT_THAT(job.warnings, HasSubstr("not modelled: parameter_memory_host_offload true"));
  EXPECT_THAT(job.warnings, HasSubstr("unknown, so not modelled: new_thing"));
}

TEST(MaxText, BadInputIsRefusedAtItsPlace) {
  const Scratch scratch;
  for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
           {"decoder_block=olmo3", "a.sh:1: decoder_block is 'olmo3'"},
           {"use_multimodal=true", "a multimodal model"},
           {"ici_tensor_parallelism=3", "64 devices can't be divided into 3"},
           {"ici_data_parallelism=-1", "only one ici axis may be -1"},
           {"per_device_batch_size=0.5", "32 sequences can't be divided into 64"},
           {"steps 5", "KEY=VALUE"}})
    EXPECT_THAT(import_refusal("a.sh", start + arguments, on_v5p), HasSubstr(cause));
  EXPECT_THAT(import_refusal("a.yml", "base_config: a.yml\n"), HasSubstr("circle"));
  EXPECT_THAT(import_refusal("a.sh", "python3 -m maxtext.inference.decode base.yml"),
              HasSubstr("only MaxText's pre-training"));
}

TEST(MaxText, ALogGivesTheJobAndItsStepTime) {
  const Scratch scratch;
  const std::string params = R"(I0101 pyconfig.py:584] Config param base_emb_dim: 1024
I0101 pyconfig.py:584] Config param decoder_block: DecoderBlockType.LLAMA2
I0101 pyconfig.py:584] Config param per_device_batch_size: 4.0
I0101 pyconfig.py:584] Config param quantization: QuantizationType.NONE
)";
  const ImportedJob job =
      imported_job("a.log", params + R"(I0101 pyconfig.py:584] Config param weight_dtype: float32
Num_devices: 8, shape (1, 1, 8)
completed step: 0, seconds: 31.000, TFLOP/s/device: 1.0
completed step: 1, seconds: 0.100, TFLOP/s/device: 310.0
completed step: 2, seconds: 1.500, TFLOP/s/device: 20.7
completed step: 3, seconds: 1.700, TFLOP/s/device: 18.2
)",
                   "--set cluster=tpu-v5p");
  expect_keys(
      job, "model.hidden=1024 cluster.devices=8 training.global_batch=32 training.precision=bf16");
  EXPECT_THAT(job.config, HasSubstr("the median step takes 1.6 s"));
  EXPECT_THAT(import_refusal("a.log", params), HasSubstr("cut short"));
}

}  // namespace
}  // namespace of_maxtext
}  // namespace stepcast::test
