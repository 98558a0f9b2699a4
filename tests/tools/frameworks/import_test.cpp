#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>

#include "support/scratch.h"
#include "tools/frameworks/emit.h"

namespace stepcast::test {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

const std::string reference = STEPCAST_SOURCE_DIR "/../shared/reference/planning/";

Json result_of(const std::string& arguments) {
  const Exit run = stepcast("run " + arguments + " --format json");
  EXPECT_EQ(run.status, 0) << run.err;
  return Json::parse(run.out);
}

const std::string training_script = R"(TP=${TP:-2}
ARGS="--num-layers 2 --hidden-size 64 --num-attention-heads 4 --vocab-size 256 \
  --seq-length 32 --max-position-embeddings 32 --micro-batch-size 1 --global-batch-size 8"
torchrun --nproc_per_node 8 pretrain_gpt.py $ARGS --tensor-model-parallel-size $TP --bf16 \
  --optimizer lion)";

TEST(Import, AScriptBecomesAConfigThatRuns) {
  const Scratch scratch;
  write("train.sh", training_script);
  const Exit imported = stepcast("import train.sh");
  EXPECT_EQ(imported.err, "warning: not modelled: --optimizer lion\n");
  EXPECT_THAT(imported.out, HasSubstr("# not modelled: --optimizer lion\n"));
  EXPECT_THAT(imported.out, HasSubstr("names no hardware"));
  write("job.yaml", imported.out);
  const Json result = result_of("job.yaml --set cluster=dgx-h100");
  EXPECT_EQ(result["dp"], 4);
  // Two layers of 12 h^2 + 13 h, 256 + 32 rows of embeddings, and the last norm.
  EXPECT_EQ(result["parameters"], 2 * (12 * 64 * 64 + 13 * 64) + 288 * 64 + 2 * 64);

  write("job.yaml", stepcast("import train.sh --set cluster.base=dgx-h100").out);
  EXPECT_EQ(result_of("job.yaml"), result);

  std::string windows = "\xEF\xBB\xBF";
  for (const char c : training_script) windows += c == '\n' ? "\r\n" : std::string(1, c);
  write("train.sh", windows);
  EXPECT_EQ(stepcast("import train.sh").out, imported.out);
}

TEST(Import, AnUndeterminedValueMustBeGivenBeforeTheConfigRuns) {
  const Scratch scratch;
  write("train.sh", "TP=$(cat tp)\n" + training_script);
  const Exit imported = stepcast("import train.sh --set cluster=dgx-h100");
  EXPECT_EQ(imported.status, 0);
  EXPECT_THAT(
      imported.err,
      HasSubstr("undetermined: parallel.tp: --tensor-model-parallel-size (line 5): $(cat tp)"));
  write("job.yaml", imported.out);
  EXPECT_THAT(stepcast("run job.yaml").err, HasSubstr("parallel.tp has no value"));
  EXPECT_EQ(result_of("job.yaml --set parallel.tp=4")["dp"], 2);
  EXPECT_THAT(stepcast("import train.sh --set parallel.tp=4").err,
              testing::Not(HasSubstr("undetermined")));
}

TEST(Import, RefusalsExitWithTwoAndPrintNoConfig) {
  const Scratch scratch;
  write("train.sh", training_script + " --mm-data data.json");
  write("good.sh", training_script);
  for (const std::string arguments :
       {"train.sh", "", "nowhere.sh", "good.sh --set parallel.tq=2"}) {
    const Exit imported = stepcast("import " + arguments);
    EXPECT_EQ(imported.status, 2) << arguments;
    EXPECT_EQ(imported.out, "");
  }
}

TEST(Import, AConfigNamesAHuggingFaceFileAsItsModel) {
  const Scratch scratch;
  write("jobs/tiny/config.json",
        R"({"model_type": "llama", "num_hidden_layers": 2, "hidden_size": 64,
    "intermediate_size": 96, "num_attention_heads": 4, "vocab_size": 100})");
  write("jobs/job.yaml",
        "model: tiny/config.json\ncluster: dgx-h100\ntraining: {seq_len: 32, global_batch: 8}");
  constexpr int layer = 4 * 64 * 64 + 3 * 64 * 96 + 2 * 64;
  constexpr int ends = 2 * 100 * 64 + 64;
  EXPECT_EQ(result_of("jobs/job.yaml")["parameters"], 2 * layer + ends);
  EXPECT_EQ(result_of("jobs/job.yaml --set model.layers=3")["parameters"], 3 * layer + ends);
  EXPECT_THAT(stepcast("run jobs/tiny/config.json").err,
              HasSubstr("this is a Hugging Face config"));
}

TEST(Import, APastedConfigReadsOrSaysWhatIsWrong) {
  const Scratch scratch;
  const std::string job =
      "model: llama3-8b\ncluster: dgx-h100\ntraining:\n  seq_len: 32\n  global_batch: 8\n";
  std::string pasted;
  for (const char c : job) pasted += c == ' ' ? "\u00a0" : std::string(1, c == '\n' ? '\r' : c);
  EXPECT_EQ(scenario_of(pasted).settings.to_yaml(), scenario_of(job).settings.to_yaml());

  const auto refusal = [](const std::string& text) {
    write("job.yaml", text);
    return stepcast("run job.yaml").err;
  };
  EXPECT_THAT(refusal(job + "parallel: {tp: 2]"),
              HasSubstr("job.yaml:6: 'parallel: {tp: 2]' is not valid YAML"));
  EXPECT_THAT(refusal(job + "parallel:\n\ttp: 2\n"), HasSubstr("a tab"));
  EXPECT_THAT(refusal("```yaml\n" + job + "```\n"), HasSubstr("``` fences"));
  EXPECT_THAT(refusal("// My job\n" + job), HasSubstr("not with //"));
  EXPECT_THAT(refusal("// Note: my job\n" + job), HasSubstr("not with //"));
}

TEST(Import, APathInAnOverrideIsNotYaml) {
  const Scratch scratch;
  write("train.sh", training_script);
  EXPECT_THAT(stepcast("import train.sh --set parallel.schedule_file=[a].csv").out,
              HasSubstr("schedule_file: \"[a].csv\""));
}

const std::string narrow_job = R"(name: job
model: {family: llama, layers: 8, hidden: 256, heads: 8, kv_heads: 4, vocab: 1000}
cluster: {base: dgx-h100, devices: 16}
training: {seq_len: 256, global_batch: 64}
)";

struct Emitted {
  std::string overrides;
  std::vector<int> chunk_layers;
  /// Part of the command, or of the refusal.
  std::string expected;
};

std::string emit(const Emitted& job, std::vector<std::string>& warnings) {
  try {
    return megatron_flags(scenario_of(narrow_job, split(job.overrides, " ")), job.chunk_layers,
                          warnings);
  } catch (const InputError& error) {
    return error.what();
  }
}

TEST(Emit, ImportingTheCommandGivesTheSameResult) {
  const std::string experts = "model.experts=8 model.top_k=2 parallel.ep=4 ";
  const std::string interleaved =
      "parallel.pp=2 parallel.schedule=interleaved parallel.virtual_stages=2 ";
  const std::vector<Emitted> jobs{
      {"", {8}, "torchrun --nnodes 2 --nproc_per_node 8 pretrain_gpt.py"},
      {"model.family=gpt training.precision=fp16 parallel.zero=0 parallel.tp=2", {8}, "--fp16"},
      {"parallel.pp=2 parallel.order=tp-pp-dp software.dp_overlap=off",
       {4, 4},
       "--use-tp-pp-dp-mapping"},
      {"parallel.pp=2 parallel.stage_split=[5,3]", {5, 3}, "--decoder-last-pipeline-num-layers 3"},
      {"parallel.pp=4 model.layers=6", {1, 2, 2, 1}, "--account-for-loss-in-pipeline-split"},
      {"parallel.pp=4 parallel.stage_split=[3,2,3,0]", {3, 2, 3, 0}, "'Et*3|t*2|t*3|L'"},
      {"parallel.sp=2 parallel.sp_style=ulysses training.recompute=selective",
       {8},
       "--cp-comm-type a2a"},
      {"parallel.zero=3 training.grad_precision=bf16", {8}, "optim_grads_params"},
      {"software.fusion=false software.loss=unfused", {8}, "--no-bias-swiglu-fusion"},
      {"software.fused_kernels=[norm,router,permute]", {8}, "--no-rope-fusion"},
      {"software.gradient_clipping=false", {8}, "--clip-grad 0"},
      {"software.bucket_size=1M", {8}, "--ddp-bucket-size 1000000"},
      {"software.flash_version=2", {8}, "--flash-attention-version 2"},
      {"training.precision=fp32", {8}, "--attention-backend unfused"},
      {"simulation.network=flow", {8}, "# stepcast: simulation.network=flow\n"},
      {"training.tokens=1B", {8}, "# stepcast: training.tokens=1000000000\n"},
      {"software=ideal parallel.tp=2", {8}, "# stepcast: software.base=ideal\n"},
      {"software.launch_cost=40us", {8}, "# stepcast: software.launch_cost=40us\n"},
      {"software=megatron-2022 parallel.tp=2 parallel.pp=4 parallel.virtual_stages=2",
       std::vector(8, 1), "unfused"},
      {"parallel.zero_group=4 training.offload=optimizer",
       {8},
       "--num-distributed-optimizer-instances 4"},
      {interleaved, {2, 2, 2, 2}, "--num-virtual-stages-per-pipeline-rank 2"},
      {interleaved + "parallel.pp=4 software.pp_overlap=false", std::vector(8, 1),
       "--no-overlap-p2p-communication"},
      {"training.recompute=full training.recompute_layers=3 training.precision=fp8", {8}, "block"},
      {"model.sliding_window=64 model.qk_norm=true model.qkv_bias=true parallel.tp=2 "
       "software.tp_overlap=true",
       {8},
       "--window-size 63,0"},
      {experts + "model.dense_layers=1 model.expert_layer_period=2 training.capacity_factor=1.5",
       {8},
       "'([0]*1+[1]*1)*4'"},
      {experts + "training.routing_skew=1.5 parallel.tp=2 parallel.expert_tp=1",
       {8},
       "# stepcast: training.routing_skew=1.5\n"},
      {experts + "model.kv_heads=8 model.kv_lora_rank=32 model.rope_head_dim=8 model.mtp_layers=1",
       {8},
       "--multi-latent-attention"},
      {"training.optimizer=muon", {8}, "--optimizer muon"},
      {"training.precision_recipe=blockwise training.quantized_weights=true "
       "training.bf16_last_layers=2",
       {8},
       "--num-layers-at-end-in-bf16 2"},
      {"training.precision_recipe=tensorwise", {8}, "--fp8-recipe tensorwise"},
      {experts + "software.dispatcher=deepep software.dispatch_multiprocessors=32 "
                 "software.ep_overlap=true",
       {8},
       "--moe-flex-dispatcher-backend deepep"},
      {experts + "software.dispatcher=allgather software.expert_matmul=sequential",
       {8},
       "--moe-token-dispatcher-type allgather"},
      {experts +
           "software.dispatcher=hybridep software.expert_matmul=fused software.cuda_graphs=full",
       {8},
       "--cuda-graph-impl full_iteration"},
      {experts + "software.cuda_graphs=[attn,moe_router]",
       {8},
       "--cuda-graph-modules attn moe_router"},
      {experts + "training.recompute=selective training.recompute_modules=[layernorm,moe_act] "
                 "training.offload_modules=[expert_fc1]",
       {8},
       "--offload-modules expert_fc1"},
      {"parallel.sp=4 parallel.ulysses_degree=2", {8}, "--hierarchical-context-parallel-sizes 2 2"},

      {"training.moment_precision=[bf16,fp8]", {8}, "--exp-avg-sq-dtype fp8"},
      {experts + "model.sinks=true model.output_gate=true model.expert_latent=64 "
                 "model.residual_streams=2",
       {8},
       "--softmax-type learnable"},
      {"model.layer_types.a.sliding_window=64 model.layer_types.b.rotary=false "
       "model.layer_pattern=a*3,b",
       {8},
       "--no-rope-freq '([0]*3+[1]*1)*2'"},
  };
  const Scratch scratch;
  write("job.yaml", narrow_job);
  for (const Emitted& job : jobs) {
    SCOPED_TRACE(job.overrides);
    std::vector<std::string> warnings;
    const std::string command = emit(job, warnings);
    EXPECT_THAT(command, HasSubstr(job.expected));
    const bool launches_alike = !command.starts_with('#') ||
                                job.overrides.starts_with("simulation") ||
                                job.overrides.starts_with("training.tokens");
    EXPECT_EQ(warnings.empty(), launches_alike);
    write("launch.sh", command);
    const Exit imported = stepcast("import launch.sh --set cluster=dgx-h100 --set name=job");
    EXPECT_EQ(imported.err, "");
    if (imported.status != 0) continue;
    write("again.yaml", imported.out);
    std::string arguments = "job.yaml";
    for (const std::string& change : split(job.overrides, " ")) arguments += " --set " + change;
    EXPECT_EQ(Json::diff(result_of(arguments), result_of("again.yaml")), Json::array());
  }
}

TEST(Emit, RefusesByNameWhatMegatronCannotLaunch) {
  const std::vector<Emitted> jobs{
      {"parallel.pp=2 parallel.schedule=gpipe", {4, 4}, "parallel.schedule is gpipe"},
      {"parallel.pp=2 parallel.schedule=zb-1p", {4, 4}, "parallel.schedule is zb-1p"},
      {"parallel.tp=2 parallel.order=dp-tp", {8}, "parallel.order is dp-tp"},
      {"training.grad_precision=fp16", {8}, "training.grad_precision is fp16"},
  };
  for (const Emitted& job : jobs) {
    std::vector<std::string> warnings;
    EXPECT_THAT(emit(job, warnings), HasSubstr(job.expected + ", which Megatron can't launch"));
  }
}

TEST(Import, PublishedHuggingFaceConfigsGiveTheirParameterCounts) {
  if (!std::filesystem::exists(reference)) GTEST_SKIP() << "../shared is absent";
  const std::map<std::string, std::int64_t> counts{{"Meta-Llama-3.1-8B", 8'030'261'248},
                                                   {"Meta-Llama-3.1-70B", 70'553'706'496},
                                                   {"Meta-Llama-3.1-405B", 405'853'388'800},
                                                   {"Mixtral-8x7B-v0.1", 46'702'792'704},
                                                   {"Qwen2.5-7B-Instruct", 7'615'616'512},
                                                   {"Qwen3-30B-A3B", 30'532'122'624},
                                                   {"Qwen3-235B-A22B", 235'093'634'560},
                                                   {"DeepSeek-V3", 671'026'404'352},
                                                   {"gpt2", 124'439'808}};
  const Scratch scratch;
  for (const auto& [name, count] : counts) {
    write("job.yaml", fmt::format("model: '{}hf-configs/{}.json'\ncluster: dgx-h100\n"
                                  "training: {{seq_len: 512, global_batch: 8}}",
                                  reference, name));
    EXPECT_EQ(result_of("job.yaml")["parameters"].get<std::int64_t>(), count) << name;
  }
}

TEST(Import, PublishedLogsGiveTheLoggedParametersOnEachRank) {
  if (!std::filesystem::exists(reference)) GTEST_SKIP() << "../shared is absent";
  const Scratch scratch;
  for (const int pp : {4, 8, 16, 32, 64}) {
    const std::string log =
        fmt::format("{0}megatron-logs/bigscience_n{1}_dp1_tp4_pp{1}.log", reference, pp);
    const Exit imported = stepcast("import --set cluster=dgx-v100", {log});
    EXPECT_EQ(imported.err, "");
    EXPECT_THAT(imported.out, HasSubstr("base: megatron-2022"));
    write("job.yaml", imported.out);
    const Json stages = result_of("job.yaml")["stages"];
    const std::string text = read(log);
    const std::string label = "model parallel rank (";
    std::set<int> seen;
    for (std::size_t at = text.find(label); at != std::string::npos;
         at = text.find(label, at + 1)) {
      const std::vector<std::string> numbers = split(text.substr(at + label.size(), 40), ",): \n>");
      const int stage = std::stoi(numbers.at(1));
      const double logged = std::stod(numbers.at(2));
      EXPECT_NEAR(stages.at(stage).at("parameters").get<double>(), logged, 0.005 * logged)
          << log << stage;
      seen.insert(stage);
    }
    EXPECT_EQ(seen.size(), pp);
  }
}

}  // namespace
}  // namespace stepcast::test
