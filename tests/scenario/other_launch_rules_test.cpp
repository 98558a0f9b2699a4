#include <fmt/format.h>
#include <gtest/gtest.h>

#include <set>

#include "core/text.h"
#include "scenario/launch_rules.h"
#include "support/scratch.h"

namespace stepcast::test {
namespace other_rules {
namespace {

const std::string plain_job = R"(
model: {family: llama, layers: 8, hidden: 256, heads: 8, kv_heads: 4, vocab: 1000}
cluster: {base: dgx-h100, devices: 8}
training: {seq_len: 256, global_batch: 16}
)";
const std::string moe = "model.experts=8 model.top_k=2 ";
const std::string spread = moe + "parallel.ep=2 ";
const std::string full = "training.recompute=full ";
const std::string bare_tp = "parallel.tp=2 parallel.sequence_parallel=false ";
const std::string tpu = "cluster=tpu-v5p ";

struct Neighbours {
  /// A job that launches, the change that stops it, and the key that the rule is about.
  std::string launches;
  std::string change;
  std::string blamed;
};

const LaunchRule* rule_broken_by(const std::string& profile, const std::string& changes) {
  const Scenario scenario =
      scenario_of(plain_job, split("software=" + profile + " " + changes, " "));
  return broken_launch_rule(scenario.job, scenario.settings);
}

/// The cases must reach each of the profile's rules.
void expect_rules(const std::string& profile, const std::vector<Neighbours>& cases) {
  std::set<const LaunchRule*> seen;
  for (const Neighbours& each : cases) {
    SCOPED_TRACE(each.launches + " | " + each.change);
    EXPECT_EQ(rule_broken_by(profile, each.launches), nullptr);
    const LaunchRule* rule = rule_broken_by(profile, each.launches + " " + each.change);
    ASSERT_NE(rule, nullptr);
    EXPECT_EQ(rule->keys.front(), each.blamed);
    seen.insert(rule);
  }
  EXPECT_EQ(seen.size(), launch_rules(profile).size());
}

std::vector<Neighbours> with_those_of_any_trainer(std::vector<Neighbours> cases) {
  cases.insert(cases.end(),
               {{"", "parallel.pp=2", "parallel.pp"},
                {bare_tp, "parallel.order=dp-tp", "parallel.order"},
                {bare_tp, "parallel.sequence_parallel=true", "parallel.sequence_parallel"},
                {full + "training.offloaded_tensors=[input]", "training.saved_tensors=[q]",
                 "training.recompute"},
                {full + "training.recomputed_layer_ids=[0,3,6]",
                 "training.recomputed_layer_ids=[0,3]", "training.recomputed_layer_ids"},
                {"", "training.offload=activations", "training.offload_modules"},
                {"software.compile=true", "software.cuda_graphs=layer", "software.cuda_graphs"},
                {moe, "software.dispatcher=allgather", "software.dispatcher"},
                {moe + "software.expert_matmul=grouped", "software.expert_matmul=fused",
                 "software.expert_matmul"},
                {moe + bare_tp, "parallel.expert_tp=1", "parallel.expert_tp"}});
  return cases;
}

TEST(OtherLaunchRules, OfTorchtitan) {
  expect_rules(
      "torchtitan",
      {{"parallel.pp=2 parallel.schedule=zb-v", "parallel.schedule=zb-1p", "parallel.schedule"},
       {"parallel.pp=2 parallel.virtual_stages=2", "parallel.pp=1", "parallel.virtual_stages"},
       {"parallel.pp=2 training.micro_batch=2", "training.micro_batch=4", "parallel.pp"},
       {"model.tied_embeddings=true", "parallel.pp=2", "parallel.pp"},
       {"model.mtp_layers=1", "parallel.pp=2", "model.mtp_layers"},
       {"parallel.tp=2", "parallel.order=dp-tp", "parallel.order"},
       {"parallel.zero=0", "parallel.zero=1", "parallel.zero"},
       {"parallel.sp=2 parallel.sp_style=allgather", "parallel.zero=0", "parallel.zero_group"},
       {"parallel.tp=4", "parallel.tp=8", "parallel.tp"},
       {"parallel.sp=2 parallel.sp_style=allgather", "parallel.sp_style=ring", "parallel.sp_style"},
       {"parallel.tp=2 software.tp_overlap=true software.compile=true", "software.compile=false",
        "software.tp_overlap"},
       {spread + "parallel.tp=2 parallel.expert_tp=1", "parallel.expert_tp=2",
        "parallel.expert_tp"},
       {spread + "software.dispatcher=deepep", "cluster=mi300x", "software.dispatcher"},
       {moe, "software.expert_matmul=sequential", "software.expert_matmul"},
       {spread, "software.ep_overlap=true", "software.ep_overlap"},
       {spread + "software.dispatcher=hybridep software.cuda_graphs=full",
        "software.dispatcher=deepep", "software.sync_free"},
       {moe, "training.capacity_factor=1", "training.capacity_factor"},
       {"software.cuda_graphs=full", "parallel.pp=2", "software.cuda_graphs"},
       {"training.recompute=per-op", "training.recompute=selective", "training.recompute"},
       {"", "training.offload=optimizer", "training.offload_modules"},
       {"training.precision_recipe=rowwise", "training.precision_recipe=delayed",
        "training.precision_recipe.name"},
       {"training.precision_recipe=rowwise software.cuda_graphs=full",
        "training.precision_recipe=tensorwise", "training.precision_recipe.name"},
       {"training.precision_recipe=tensorwise parallel.pp=2", "model.qk_norm=true",
        "training.precision_recipe.name"},
       {"training.optimizer=muon", "training.optimizer=sgd", "training.optimizer"}});
}

TEST(OtherLaunchRules, OfTheTrainerWithFsdp) {
  expect_rules("transformers",
               with_those_of_any_trainer(
                   {{moe, "parallel.ep=2", "parallel.ep"},
                    {"parallel.zero=2", "parallel.zero=1", "parallel.zero"},
                    {bare_tp, "parallel.zero=0", "parallel.zero"},
                    {"parallel.sp=2", "parallel.sp_style=ulysses", "parallel.sp_style"},
                    {"", "training.offload=optimizer", "training.offload"}}));
}

TEST(OtherLaunchRules, OfTheTrainerWithDeepSpeed) {
  expect_rules("deepspeed",
               with_those_of_any_trainer(
                   {{"parallel.sp=2 parallel.sp_style=ulysses", "parallel.sp_style=ring",
                     "parallel.sp_style"},
                    {"parallel.zero_group=8", "parallel.zero_group=4", "parallel.zero_group"},
                    {spread + bare_tp + "parallel.expert_tp=1 parallel.zero=2", "parallel.zero=3",
                     "parallel.ep"},
                    {"training.offload=optimizer", "parallel.zero=0", "training.offload"},
                    {"training.grad_precision=fp32", "parallel.zero=0", "training.grad_precision"},
                    {"parallel.zero=0 software.dp_overlap=false", "software.dp_overlap=true",
                     "software.dp_overlap"}}));
}

TEST(OtherLaunchRules, OfAutomodel) {
  const std::string whole_experts = moe + bare_tp + "parallel.expert_tp=1 ";
  expect_rules(
      "automodel",
      {{"parallel.pp=2 parallel.schedule=zb-v", "parallel.schedule=dualpipe-v",
        "parallel.schedule"},
       {"parallel.pp=2 parallel.virtual_stages=2", "parallel.pp=1", "parallel.virtual_stages"},
       {"parallel.pp=2 training.micro_batch=2", "training.micro_batch=4", "parallel.pp"},
       {"model.tied_embeddings=true", "parallel.pp=2", "parallel.pp"},
       {"parallel.tp=2", "parallel.order=dp-tp", "parallel.order"},
       {"", "parallel.zero=1", "parallel.zero"},
       {"parallel.zero=0", "parallel.tp=2", "parallel.zero_group"},
       {"parallel.sp=2 parallel.zero_group=4", "parallel.zero_group=2", "parallel.zero_group"},
       {"parallel.sp=2", "parallel.sp_style=ulysses", "parallel.sp_style"},
       {whole_experts, "parallel.sequence_parallel=true", "parallel.sequence_parallel"},
       {whole_experts, "parallel.expert_tp=2", "parallel.expert_tp"},
       {spread, "software.dispatcher=alltoall", "software.dispatcher"},
       {spread, "software.ep_overlap=true", "software.ep_overlap"},
       {"software.cuda_graphs=[attn]", "software.cuda_graphs=full", "software.cuda_graphs"},
       {full, "training.recompute_layers=2", "training.recompute"},
       {"", "training.offload=optimizer", "training.offload_modules"}});
}

TEST(OtherLaunchRules, OfMaxText) {
  const std::string pipeline = "parallel.pp=2 parallel.schedule=gpipe ";
  expect_rules(
      "maxtext",
      {{pipeline, "parallel.schedule=1f1b", "parallel.schedule"},
       {pipeline, "parallel.stage_split=[5,3]", "parallel.stage_split"},
       {"parallel.tp=2", "parallel.order=dp-tp", "parallel.order"},
       {"cluster=tpu-v7 training.micro_batch=2", "training.micro_batch=1", "training.micro_batch"},
       {"parallel.zero=1", "parallel.zero=2", "parallel.zero"},
       {spread, "parallel.zero=1", "parallel.zero_group"},
       {"parallel.tp=2", "parallel.sequence_parallel=false", "parallel.sequence_parallel"},
       {"parallel.tp=4", "parallel.tp=8", "parallel.tp"},
       {tpu + "parallel.sp=2 parallel.sp_style=ulysses", "cluster=dgx-h100", "parallel.sp_style"},
       {tpu + "parallel.sp=2", "model.sliding_window=64", "parallel.sp_style"},
       {moe + "parallel.tp=2", "parallel.expert_tp=1", "parallel.expert_tp"},
       {spread + "cluster=mi355x software.dispatcher=deepep", tpu, "software.dispatcher"},
       {moe + "software.expert_matmul=dense", "software.expert_matmul=fused",
        "software.expert_matmul"},
       {spread, "software.ep_overlap=true", "software.ep_overlap"},
       {tpu, "software.cuda_graphs=full", "software.cuda_graphs"},
       {full + "training.saved_tensors=[q]", "training.recompute_layers=2", "training.recompute"},
       {"training.offload=optimizer", "training.offload=both", "training.offload_modules"},
       {"training.precision_recipe=delayed training.micro_batch=2", "training.micro_batch=1",
        "training.precision_recipe.name"},
       {"training.optimizer=sgd", "training.optimizer=adafactor", "training.optimizer"}});
}

TEST(OtherLaunchRules, RocmHasMegatronsAndWhatPrimusAdds) {
  const auto breaks = [](const std::string& profile, const std::string& changes) {
    return rule_broken_by(profile, "cluster=mi355x " + changes) != nullptr;
  };
  EXPECT_TRUE(breaks("megatron-rocm", "parallel.pp=2 parallel.zero=3"));
  EXPECT_TRUE(breaks("megatron-rocm", spread + "software.dispatcher=hybridep"));
  for (const std::string& added : {spread + "software.dispatcher=deepep software.sync_free=true",
                                   full + "training.recomputed_layer_ids=[1]"}) {
    EXPECT_FALSE(breaks("megatron-rocm", added)) << added;
    EXPECT_TRUE(breaks("megatron", added)) << added;
  }
}

TEST(OtherLaunchRules, TheWarningNamesTheProfilesFramework) {
  const Scenario fsdp = scenario_of(plain_job, {"software=fsdp", "parallel.zero=1"});
  EXPECT_EQ(launch_warning(fsdp.job, fsdp.settings),
            "parallel.zero is 1, which torchtitan can't launch: it shards everything or nothing. "
            "Use zero 0 or 3.");
  EXPECT_EQ(rule_broken_by("nanotron", "parallel.zero=2"), nullptr);
}

TEST(OtherLaunchRules, AreAllInTheDocs) {
  const std::string page = read(STEPCAST_SOURCE_DIR "/docs/reference/launch-rules.md");
  for (const char* framework :
       {"torchtitan", "automodel", "transformers", "deepspeed", "maxtext"}) {
    for (const LaunchRule& rule : launch_rules(framework)) {
      const std::string row =
          fmt::format("| `{}` | {} | {} |\n", rule.keys.front(), rule.cause, rule.source);
      EXPECT_NE(page.find(row), std::string::npos) << "ROW " << framework << row;
    }
  }
}

}  // namespace
}  // namespace other_rules
}  // namespace stepcast::test
