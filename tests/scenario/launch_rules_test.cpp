// What Megatron and Transformer Engine can launch. The expected flags and refusals follow from
// their sources, which each rule names.

#include "scenario/launch_rules.h"

#include <fmt/format.h>

#include <set>

#include "core/text.h"
#include "support/json_results.h"

namespace stepcast::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string job_to_launch = R"(
model: {family: llama, layers: 4, hidden: 256, heads: 8, kv_heads: 4, vocab: 1000}
cluster: {base: dgx-h100, devices: 8}
training: {seq_len: 256, global_batch: 16}
)";
const std::string with_experts = "model.experts=8 model.top_k=2 ";

Exit run_changed(const std::string& command, const std::string& changes) {
  write("job.yaml", job_to_launch);
  std::string line = command;
  for (const std::string& change : split(changes, " ")) line += " --set " + change;
  return stepcast(line);
}

std::string command_for(const std::string& changes) {
  const Exit emitted = run_changed("run job.yaml --emit megatron", changes);
  EXPECT_EQ(emitted.status, 0) << changes << emitted.err;
  return emitted.out;
}

struct Breach {
  /// A job that launches, and the change that stops it.
  std::string launches;
  std::string change;
  std::string blamed;
};

const std::string over_ep = with_experts + "parallel.ep=2 ";
const std::string paired = over_ep + "software.ep_overlap=true";
const std::string selective = "training.recompute=selective training.recompute_modules=";

const std::vector<Breach> breaches{
    {"parallel.pp=2", "parallel.schedule=zb-1p", "parallel.schedule"},
    {"parallel.pp=2 parallel.schedule=interleaved parallel.virtual_stages=2",
     "parallel.virtual_stages=1", "parallel.schedule"},
    {"parallel.pp=2 parallel.virtual_stages=2", "parallel.pp=1", "parallel.virtual_stages"},
    {"parallel.pp=4 model.layers=8 parallel.virtual_stages=2 software.pp_overlap=false",
     "parallel.pp=2", "software.pp_overlap"},
    {"parallel.order=dp-tp-sp-pp", "parallel.tp=2", "parallel.order"},
    {"model.qkv_bias=false", "model.biases=true", "model.qkv_bias"},
    {"model.mtp_layers=1", "model.positions=learned", "model.mtp_layers"},
    {"model.rope.scaling=yarn", "model.mtp_layers=1", "model.rope.scaling"},
    {with_experts + "model.shared_expert_ffn_hidden=64", "model.biases=true",
     "model.shared_expert_ffn_hidden"},
    {with_experts + "model.router.groups=2", "model.router.groups=3", "model.router.groups"},
    {with_experts + "model.router.bias=true model.router.score=sigmoid",
     "model.router.score=softmax", "model.router.bias"},
    {with_experts + "model.router.balancing=sinkhorn", "training.capacity_factor=1",
     "model.router.balancing"},
    {"software.attention=flash", "training.precision=fp32", "software.attention"},
    {"software.attention=unfused", "parallel.sp=2", "parallel.sp"},
    {"model.sliding_window=64 parallel.sp=2 parallel.sp_style=allgather", "parallel.sp_style=ring",
     "parallel.sp_style"},
    {"parallel.sp=4 parallel.sp_style=ulysses", "parallel.tp=2", "parallel.sp_style"},
    {"parallel.sp=4 parallel.sp_style=ulysses", "training.seq_len=252", "parallel.sp"},
    {"parallel.zero=2", "parallel.pp=2", "parallel.zero"},
    {with_experts + "parallel.sequence_parallel=false", "parallel.tp=2",
     "parallel.sequence_parallel"},
    {"software.tp_overlap=true parallel.tp=2", "parallel.sequence_parallel=false",
     "software.tp_overlap"},
    {with_experts + "model.biases=true parallel.tp=2 parallel.expert_tp=1", "parallel.expert_tp=2",
     "parallel.expert_tp"},
    {"training.grad_precision=bf16", "training.precision=fp16", "training.grad_precision"},
    // Half of 48 is no multiple of 16, and half of 24 none of 8.
    {"training.precision=fp8 model.ffn_hidden=48", "parallel.tp=2", "training.precision"},
    {"training.precision=fp8 training.seq_len=24", "parallel.tp=2", "training.precision"},
    {"training.recompute=full training.recompute_layers=1", "training.recompute=selective",
     "training.recompute_layers"},
    {"model.residual_streams=4", "parallel.pp=2", "model.residual_streams"},
    {"model.mixer=sparse_attention model.kv_heads=8 model.kv_lora_rank=32 model.q_lora_rank=32 "
     "model.rope_head_dim=8 model.index_topk=64",
     "parallel.sp=2", "parallel.sp_style"},
    {"training.moment_precision=bf16", "training.optimizer=muon", "training.moment_precision"},
    {"training.optimizer=muon", "parallel.zero=3", "training.optimizer"},
    {"training.offload=optimizer", "parallel.zero=0", "training.offload"},
    {"training.offload=activations", "model.layers=1", "training.offload"},
    {"training.offload=activations", "parallel.pp=2", "training.offload"},
    {"training.offload=activations", "training.recompute=full", "training.offload"},
    {"parallel.sp=8 parallel.ulysses_degree=4", "model.kv_heads=2", "parallel.ulysses_degree"},
    {"training.precision_recipe=tensorwise", "training.precision_recipe=rowwise",
     "training.precision_recipe.name"},
    {"training.precision=fp8", "training.bf16_first_layers=1", "training.bf16_first_layers"},
    {"training.precision_recipe=blockwise training.bf16_last_layers=3", "parallel.pp=2",
     "training.bf16_last_layers"},
    {"training.precision=fp8", "training.fp8_head=true", "training.fp8_head"},
    {"training.precision=fp8 training.quantized_weights=true", "parallel.zero=0",
     "training.quantized_weights"},
    {"training.precision_recipe=tensorwise training.quantized_weights=true",
     "training.offload=optimizer", "training.quantized_weights"},
    {"training.recompute=full", "training.recompute=per-op", "training.recompute"},
    {"training.recompute=full", "training.recomputed_layer_ids=[1]", "training.saved_tensors"},
    {selective + "[layernorm]", "training.precision=fp8", "training.recompute_modules"},
    {with_experts + selective + "[moe_act]", "software.expert_matmul=sequential",
     "training.recompute_modules"},
    {selective + "[mlp]", "training.recompute_modules=[mlp,mla_up_proj]",
     "training.recompute_modules"},
    {"training.offload_modules=[core_attn]", "training.offload=activations",
     "training.offload_modules"},
    {"training.offload_modules=[core_attn,attn_proj]", "training.offload_modules=[attn_proj]",
     "training.offload_modules"},
    {with_experts + selective + "[moe]", "training.offload_modules=[moe_act]",
     "training.offload_modules"},
    {with_experts, "training.offload_modules=[fused_group_mlp]", "training.offload_modules"},
    {with_experts, "software.expert_matmul=dense", "software.expert_matmul"},
    {over_ep + "software.dispatcher=deepep training.precision=fp8",
     "software.dispatch_precision=fp8", "software.dispatch_precision"},
    {over_ep + "software.dispatcher=deepep", "parallel.ep=1", "software.dispatcher"},
    {over_ep + "software.dispatcher=deepep", "training.capacity_factor=1", "software.dispatcher"},
    {over_ep, "software.sync_free=true", "software.sync_free"},
    {paired, "parallel.ep=1", "software.ep_overlap"},
    {paired, "parallel.pp=2", "software.ep_overlap"},
    {paired, "training.recompute=full", "software.ep_overlap"},
    {paired, "software.dispatcher=allgather", "software.ep_overlap"},
    {over_ep + "model.shared_expert_ffn_hidden=64 software.shared_expert_overlap=true",
     "software.dispatcher=allgather", "software.shared_expert_overlap"},
    {"software.cuda_graphs=[attn]", "training.recompute=full", "software.cuda_graphs"},
    {"", "software.compile=true", "software.compile"},
    {with_experts + "parallel.ep=2 software.dispatcher=hybridep",
     "cluster=mi300x software=megatron software.dispatcher=hybridep", "software.dispatcher"},
    {with_experts, "software.cuda_graphs=[moe]", "software.cuda_graphs"},
    {with_experts, "software.cuda_graphs=[moe_preprocess]", "software.cuda_graphs"},
    {"software.cuda_graphs=[mlp]", "software.cuda_graphs=[moe_router]", "software.cuda_graphs"},
    {with_experts + selective + "[moe]", "software.cuda_graphs=[moe_router]",
     "software.cuda_graphs"},
};

TEST(LaunchRules, EachTellsAJobThatLaunchesFromItsNeighbour) {
  std::set<const LaunchRule*> seen;
  for (const Breach& breach : breaches) {
    SCOPED_TRACE(breach.launches + " " + breach.change);
    const Scenario good = scenario_of(job_to_launch, split(breach.launches, " "));
    EXPECT_EQ(broken_launch_rule(good.job, good.settings), nullptr);
    const Scenario bad =
        scenario_of(job_to_launch, split(breach.launches + " " + breach.change, " "));
    const LaunchRule* rule = broken_launch_rule(bad.job, bad.settings);
    ASSERT_NE(rule, nullptr);
    EXPECT_EQ(rule->keys.front(), breach.blamed);
    seen.insert(rule);
  }
  EXPECT_EQ(seen.size(), launch_rules().size());
}

TEST(LaunchRules, AreAllInTheDocs) {
  const std::string page = read(STEPCAST_SOURCE_DIR "/docs/reference/megatron.md");
  std::string table;
  for (const LaunchRule& rule : launch_rules())
    table += fmt::format("| `{}` | {} | {} |\n", rule.keys.front(), rule.cause, rule.source);
  EXPECT_NE(page.find(table), std::string::npos) << "It should have:\n" << table;
}

TEST(LaunchRules, RunWarnsUnderMegatronAndEmitAlwaysRefuses) {
  const Scratch scratch;
  const std::string ring = "model.sliding_window=64 parallel.sp=2 ";
  const std::string refusal = "parallel.sp_style is ring, which Megatron can't launch";
  const Exit run = run_changed("run job.yaml", ring);
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.err, HasSubstr(refusal));
  for (const char* other : {"software=nanotron", "software.launch_rules=none"}) {
    EXPECT_THAT(run_changed("run job.yaml", ring + other).err, Not(HasSubstr(refusal)));
    const Exit emitted = run_changed("run job.yaml --emit megatron", ring + other);
    EXPECT_EQ(emitted.status, 2);
    EXPECT_THAT(emitted.err, HasSubstr(refusal));
  }
}

TEST(LaunchRules, AProfileWithoutTheKeyGoesByItsName) {
  EXPECT_FALSE(obeys_launch_rules(scenario_of(job_to_launch, {"software.name=fsdp"}).settings));
  EXPECT_TRUE(obeys_launch_rules(scenario_of(job_to_launch, {"software.name=ours"}).settings));
}

TEST(LaunchRules, AttentionIsUnfusedWhereNoFusedKernelExists) {
  const auto kernel = [](const std::string& changes) {
    return scenario_of(job_to_launch, split(changes, " ")).job.framework.attention;
  };
  EXPECT_EQ(kernel("training.precision=fp16"), AttentionKernel::flash);
  EXPECT_EQ(kernel("training.precision=fp32"), AttentionKernel::unfused);
  EXPECT_EQ(kernel("training.precision=fp16 cluster=dgx-v100"), AttentionKernel::unfused);
  EXPECT_EQ(kernel("model.head_dim=36"), AttentionKernel::unfused);
  EXPECT_EQ(kernel("training.precision=fp32 software=ideal"), AttentionKernel::flash);
}

TEST(Emit, AsksForOneConnectionOnlyWhereMegatronDoes) {
  const Scratch scratch;
  const std::string variable = "CUDA_DEVICE_MAX_CONNECTIONS";
  for (const char* changes : {"parallel.tp=2", "parallel.sp=2", "parallel.tp=2 cluster=dgx-a100"})
    EXPECT_THAT(command_for(changes), testing::StartsWith(variable + "=1 torchrun "));
  for (const char* changes :
       {"parallel.pp=2", "parallel.tp=2 cluster=dgx-b200", "parallel.tp=2 parallel.zero=3"})
    EXPECT_THAT(command_for(changes), Not(HasSubstr(variable)));
}

TEST(Emit, AddsTheFlagsThatAJobNeeds) {
  const Scratch scratch;
  EXPECT_THAT(command_for(with_experts + "model.top_k=1"), HasSubstr("--moe-router-pre-softmax"));
  EXPECT_THAT(command_for(with_experts), Not(HasSubstr("pre-softmax")));
  EXPECT_THAT(command_for(with_experts + "model.family=gpt"),
              AllOf(HasSubstr("--no-bias-gelu-fusion"), HasSubstr("--no-bias-dropout-fusion")));
  EXPECT_THAT(command_for(with_experts + "cluster=dgx-v100 training.precision=fp16"),
              Not(HasSubstr("--moe-grouped-gemm")));
  EXPECT_THAT(command_for(with_experts + "software.cuda_graphs=layer"),
              HasSubstr("--cuda-graph-modules attn moe_router moe_preprocess"));
  // At tp 1, Megatron turns sequence parallelism off, and then refuses the overlap.
  EXPECT_THAT(command_for("software.tp_overlap=true"), Not(HasSubstr("--tp-comm-overlap")));
  EXPECT_THAT(command_for("parallel.zero=3 training.grad_precision=fp32"),
              HasSubstr("--megatron-fsdp-main-grads-dtype fp32"));
}

TEST(Emit, HasTheProfilesKernelsAndNamesWhatDiffers) {
  const Scratch scratch;
  EXPECT_THAT(command_for(""), HasSubstr("--cross-entropy-loss-fusion"));
  EXPECT_THAT(command_for("software.loss=unfused"),
              AllOf(Not(HasSubstr("--cross-entropy")), Not(HasSubstr("#"))));
  EXPECT_THAT(command_for("software.gradient_accumulation=separate"),
              AllOf(HasSubstr("--no-gradient-accumulation-fusion"), Not(HasSubstr("#"))));
  EXPECT_THAT(run_changed("run job.yaml --emit megatron", "model.rope.scaling=dynamic").err,
              HasSubstr("model.rope.scaling is dynamic, which no flag of Megatron expresses"));
}

TEST(Emit, KeepsTheWholeModelThroughImport) {
  const Scratch scratch;
  // The values of each model's config.json.
  const std::map<std::string, std::string> flags_of_model{
      {"llama3-8b", "--rotary-base 500000 ,--norm-epsilon 1e-05,--use-rope-scaling"},
      {"mixtral-8x7b", "--rotary-base 1000000 ,--moe-aux-loss-coeff 0.02"},
      {"qwen3-235b-a22b", "--rotary-base 1000000 ,--norm-epsilon 1e-06"},
      {"deepseek-v3",
       "--norm-epsilon 1e-06,--rope-type yarn,--rotary-scaling-factor 40,--mscale-all-dim 1,"
       "--moe-router-score-function sigmoid,--moe-router-topk-scaling-factor 2.5,"
       "--moe-router-num-groups 8,--moe-router-group-topk 4,--moe-router-enable-expert-bias"}};
  for (const auto& [model, flags] : flags_of_model) {
    const std::string command = command_for("model=" + model + " model.layers=4");
    for (const std::string& flag : split(flags, ",")) EXPECT_THAT(command, HasSubstr(flag));
    write("launch.sh", command);
    const Exit imported = stepcast("import launch.sh --set cluster=dgx-h100");
    EXPECT_EQ(imported.err, "");
    write("again.yaml", imported.out);
    EXPECT_EQ(stepcast("run again.yaml --emit megatron").out, command);
  }
}

const std::string long_windowed =
    "model.sliding_window=1024 training.seq_len=16384 training.global_batch=1 parallel.tp=1 "
    "parallel.pp=1 parallel.zero=1 model.layers=2 ";

nlohmann::json searched(const std::string& changes, const std::string& flags = "") {
  const Exit found = run_changed("search job.yaml --format json " + flags, changes);
  EXPECT_EQ(found.status, 0) << found.err;
  return nlohmann::json::parse(found.out);
}

TEST(LaunchRules, ASearchFindsAnotherStyleForAWindow) {
  const Scratch scratch;
  // One sequence on 8 devices needs sp 8, which the 4 key heads deny to Ulysses.
  const nlohmann::json found = searched(long_windowed + "parallel.sp=8");
  EXPECT_THAT(found["megatron_flags"].get<std::string>(), HasSubstr("--cp-comm-type all_gather"));
  EXPECT_EQ(found["results"].size(), 1);
  EXPECT_EQ(found["results"], searched(long_windowed + "parallel.sp=8", "--exhaustive")["results"]);
}

TEST(LaunchRules, ASearchRejectsWhatItCanAvoid) {
  const Scratch scratch;
  const std::string few = "training.micro_batch=1 parallel.zero=1 parallel.tp=1 ";
  const nlohmann::json offloaded = searched(few + "training.offload=activations", "--top 100");
  EXPECT_THAT(column_of<int>(offloaded, "pp"), testing::Each(1));
  const nlohmann::json unfused =
      searched(few + "parallel.pp=1 training.seq_len=4096 software.attention=unfused", "--top 100");
  EXPECT_THAT(column_of<int>(unfused, "sp"), testing::ElementsAre(1));
}

TEST(LaunchRules, ASearchTunesNoRecomputationBesideOffload) {
  const Scratch scratch;
  const std::string job =
      "parallel.tp=1 parallel.pp=1 parallel.sp=1 parallel.zero=1 training.micro_batch=1 "
      "parallel.dp=8 training.offload=activations software.tunes=none ";
  const auto peak = [&](const char* mode) -> double {
    return searched(job + "training.recompute=" + mode)["results"][0]["peak_memory_gib"];
  };
  // Only recomputation would fit it.
  const std::string tight = fmt::format("{}training.memory_margin=0 cluster.device.memory={}GiB ",
                                        job, (peak("none") + peak("full")) / 2);
  EXPECT_EQ(searched(tight + "software.launch_rules=none")["results"].at(0)["recompute"], "full");
  EXPECT_THAT(searched(tight)["results"], testing::IsEmpty());
}

TEST(LaunchRules, ASearchKeepsWhatTheUserAsksFor) {
  const Scratch scratch;
  for (const std::string& changes :
       {long_windowed + "parallel.sp=8 parallel.sp_style=ring",
        std::string("parallel.tp=1 parallel.pp=2 search.parallel.schedule=[gpipe,zb-1p]")}) {
    const Exit found = run_changed("search job.yaml", changes);
    EXPECT_EQ(found.status, 0);
    EXPECT_THAT(found.err, HasSubstr("which Megatron can't launch"));
    EXPECT_THAT(found.out, Not(HasSubstr("torchrun")));
  }
}

}  // namespace
}  // namespace stepcast::test
