#include <fcntl.h>
#include <unistd.h>

#include "imported_job.h"
#include "support/property.h"

namespace stepcast::test {
namespace emitting {
namespace {

using testing::HasSubstr;
using testing::Not;
using Choices = std::vector<std::vector<std::string>>;

// These are torchtitan's small flavors, which the other frameworks can describe too.
const std::string dense =
    "model.family=llama model.layers=6 model.hidden=256 model.heads=16 model.ffn_hidden=768 "
    "model.vocab=2048";
const std::string sparse =
    "model.family=llama model.layers=8 model.hidden=256 model.heads=16 model.kv_heads=8 "
    "model.head_dim=128 model.qk_norm=true model.vocab=2048 model.experts=64 model.top_k=8 "
    "model.expert_ffn_hidden=768";

std::vector<std::string> set_options(const std::string& changes) {
  std::vector<std::string> options;
  for (const std::string& change : split(changes, " "))
    options.insert(options.end(), {"--set", change});
  return options;
}

Exit emitted(const std::string& framework, const std::string& changes) {
  write(
      "job.yaml",
      "software: " + framework +
          "\ncluster: {base: dgx-b200, devices: 16}\ntraining: {seq_len: 256, global_batch: 64}\n");
  return stepcast("run job.yaml --emit " + framework, set_options(changes));
}

/// One item of each list makes a job. Those that the framework can't launch are discarded.
void expect_round_trips(const std::string& framework, const std::vector<std::string>& clusters,
                        const Choices& choices) {
  const Scratch scratch;
  for_all([&] {
    const std::string cluster = "cluster=" + draw_from(clusters);
    std::string changes = cluster;
    for (const std::vector<std::string>& choice : choices) changes += " " + draw_from(choice);
    const Exit script = emitted(framework, changes);
    RC_LOG() << changes << "\n" << script.out << script.err;
    RC_PRE(script.status != 2 || script.err.find("the emitted command") != std::string::npos);
    RC_ASSERT(script.status == 0);
    // Comments could carry any job, so these must come back from the flags alone.
    for (const char* key : {"parallel.", "training.seq_len", "training.global_batch",
                            "training.micro_batch", "training.recompute"})
      RC_ASSERT(script.out.find(std::string("# stepcast: ") + key) == std::string::npos);
    const nlohmann::json before = answer_of("run job.yaml", set_options(changes));
    const ImportedJob job = imported_job("job.sh", script.out, "--set " + cluster + " --");
    RC_LOG() << job.config;
    RC_ASSERT(job.warnings.find("unknown") == std::string::npos);
    const nlohmann::json after = prediction_of(job);
    for (const char* field : {"step_time_s", "peak_memory_gib", "parameters"})
      RC_ASSERT(after.at(field).get<double>() == before.at(field).get<double>());
  });
}

TEST(Emit, TorchtitanComesBackAsTheSameJob) {
  expect_round_trips(
      "torchtitan", {"dgx-b200"},
      {{dense, dense, sparse, sparse + " parallel.ep=4 parallel.expert_tp=1",
        sparse + " parallel.ep=2 parallel.expert_tp=1 software.dispatcher=deepep"},
       {"", "parallel.tp=2", "parallel.tp=2 parallel.sequence_parallel=false",
        "parallel.tp=2 software.tp_overlap=true software.compile=true"},
       {"", "software.cuda_graphs=full", "parallel.pp=2", "parallel.pp=2 parallel.virtual_stages=3",
        "parallel.pp=2 parallel.schedule=zb-v",
        "parallel.pp=2 parallel.schedule=gpipe parallel.stage_split=balanced"},
       {"", "parallel.zero=0", "parallel.zero_group=4", "parallel.sp=2 parallel.sp_style=allgather",
        "software.reshard_after_forward=false"},
       {"", "training.micro_batch=2"},
       {"", "training.recompute=full", "training.recompute=per-op"},
       {"", "training.precision=fp8", "training.precision_recipe=rowwise",
        "training.precision_recipe=mxfp8",
        "training.master_weights=false training.grad_precision=bf16"},
       {"", "software.loss=chunked", "software.compile=true", "software.matmul_speed=0.7"}});
}

TEST(Emit, DeepSpeedComesBackAsTheSameJob) {
  expect_round_trips(
      "deepspeed", {"dgx-b200", "mi300x"},
      {{dense, "model=gemma3-12b model.layers=6", sparse,
        sparse + " parallel.ep=4 parallel.expert_tp=1 software.expert_matmul=grouped"},
       {"", "parallel.tp=2 parallel.sequence_parallel=false",
        "parallel.sp=2 parallel.sp_style=ulysses"},
       {"parallel.zero=0 software.dp_overlap=false", "parallel.zero=1",
        "parallel.zero=2 software.dp_overlap=false", "", "training.offload=optimizer"},
       {"", "training.micro_batch=2"},
       {"", "training.recompute=full",
        "training.recompute=full training.recomputed_layer_ids=[0,4]",
        "training.recompute=full training.offloaded_tensors=[input]"},
       {"", "training.precision=fp16", "training.grad_precision=fp32", "training.optimizer=sgd"},
       {"", "software.compile=true", "software.bucket_size=1e6",
        "software.gradient_clipping=false"}});
}

TEST(Emit, MaxTextComesBackAsTheSameJob) {
  expect_round_trips(
      "maxtext", {"dgx-b200", "tpu-v5p", "tpu-v7"},
      {{dense, "model=gemma3-12b model.layers=6", "model=deepseek-v3 model.layers=4 parallel.ep=2",
        sparse, sparse + " parallel.ep=2 software.dispatcher=allgather",
        sparse + " parallel.ep=4 software.expert_matmul=dense training.capacity_factor=1.5"},
       {"", "parallel.tp=2", "parallel.pp=2 parallel.schedule=gpipe", "parallel.sp=2",
        "parallel.sp=2 parallel.sp_style=allgather"},
       {"", "", "parallel.zero=0", "parallel.zero=1", "parallel.zero_group=4"},
       {"", "training.micro_batch=2", "training.micro_batch=2"},
       {"", "training.recompute=full",
        "training.recompute=full training.saved_tensors=[q,k,mlp_in] "
        "training.offloaded_tensors=[input,out]"},
       {"", "training.precision=fp8", "training.master_weights=false",
        "training.moment_precision=[bf16,fp32]"},
       {"", "software.loss=chunked", "software.attention=unfused", "training.offload=optimizer"}});
}

TEST(Emit, TheFlagsAreTheFrameworksOwn) {
  const Scratch scratch;
  const auto expect_flags = [](const std::string& framework, const std::string& changes,
                               const std::vector<std::string>& flags) {
    const Exit script = emitted(framework, "model=llama3-8b training.micro_batch=2 " + changes);
    for (const std::string& flag : flags) EXPECT_THAT(script.out, HasSubstr(flag)) << script.err;
    EXPECT_EQ(script.err, "");
  };
  expect_flags("torchtitan", "parallel.tp=2 parallel.zero_group=4",
               {"--nnodes 2 --nproc_per_node 8", "--module llama3 --config llama3_8b",
                "replicate_degree 2 ", "shard_degree 4 ", "per_microbatch_per_dp_rank 512 ",
                "per_train_step 16384 ", "activation-checkpoint:none\n"});
  expect_flags("deepspeed", "parallel.zero=2",
               {"\"stage\": 2", "\"gradient_accumulation_steps\": 2",
                "--per_device_train_batch_size 2 ", "# stepcast: model.base=llama3-8b"});
  // A node of 8 holds tp and 4 of the 8 shards. 8 ranks take 2 sequences each, 4 times.
  expect_flags("maxtext", "parallel.tp=2",
               {"model_name=llama3.1-8b", "ici_tensor_parallelism=2 ", "ici_fsdp_parallelism=4 ",
                "dcn_fsdp_parallelism=2 ", "per_device_batch_size=1 ",
                "gradient_accumulation_steps=4 ", "hardware=gpu"});
}

TEST(Emit, WhatAFrameworkLacksIsRefusedOrNamed) {
  const Scratch scratch;
  const auto message = [](const std::string& framework, const std::string& changes, int status) {
    const Exit script = emitted(framework, "model=llama3-8b " + changes);
    EXPECT_EQ(script.status, status) << changes;
    return script.err;
  };
  EXPECT_THAT(message("torchtitan", "model.layers=31", 2), HasSubstr("none of its"));
  EXPECT_THAT(message("torchtitan", "software.launch_rules=none parallel.zero=1", 2),
              HasSubstr("torchtitan can't launch"));
  EXPECT_THAT(message("deepspeed", "training.lora_rank=8", 2), HasSubstr("no flag for"));
  EXPECT_THAT(message("maxtext", "model.parallel_block=true", 2), HasSubstr("this model's layers"));
  EXPECT_THAT(message("maxtext", "cluster=tpu-v7", 2), HasSubstr("must be even"));
  EXPECT_THAT(message("torchtitan", "software.prefetch_layers=3", 0),
              HasSubstr("software.prefetch_layers is 3, which no flag"));
}

TEST(Emit, TheUsersTextStaysInItsComment) {
  const Scratch scratch;
  emitted("deepspeed", dense);
  std::vector<std::string> options = set_options(dense);
  options.insert(options.end(), {"--set", "model.name=a\nmarker $(b)"});
  const Exit script = stepcast("run job.yaml --emit deepspeed", options);
  ASSERT_THAT(script.out, HasSubstr("marker"));
  for (const std::string& line : lines_of(script.out))
    EXPECT_TRUE(line.starts_with('#') || line.find("marker") == std::string::npos) << line;
}

TEST(Emit, ASearchGivesItsProfilesCommand) {
  const Scratch scratch;
  write("job.yaml",
        "model: llama3-8b\ncluster: {base: dgx-h100, devices: 8}\ntraining: {seq_len: 1024, "
        "global_batch: 8}\n"
        "parallel: {tp: 1, pp: 1, sp: 1, zero: 3}\n");
  const nlohmann::json fsdp = answer_of("search job.yaml --set software=fsdp");
  EXPECT_THAT(fsdp["launch_command"].get<std::string>(), HasSubstr("torchtitan.train"));
  EXPECT_EQ(fsdp["megatron_flags"], "");
  EXPECT_THAT(stepcast("search job.yaml --set software=automodel").out, Not(HasSubstr("torchrun")));
}

TEST(StandardInput, HoldsTheConfigOfADash) {
  const Scratch scratch;
  write("job.yaml", small_job);
  const int own = dup(STDIN_FILENO);
  const int file = open("job.yaml", O_RDONLY);
  dup2(file, STDIN_FILENO);
  const Exit piped = stepcast("run - --set name=job");
  const Exit refused = stepcast("run - --set training.micro_batch=3");
  dup2(own, STDIN_FILENO);
  close(own);
  close(file);
  EXPECT_EQ(piped.out, stepcast("run job.yaml").out);
  EXPECT_THAT(refused.err, HasSubstr("standard input:3"));
}

}  // namespace
}  // namespace emitting
}  // namespace stepcast::test
