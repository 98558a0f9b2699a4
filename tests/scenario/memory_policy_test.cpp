// Recomputation and offload tensor by tensor, and what the two FSDPs hold.

#include <gmock/gmock.h>

#include "support/json_results.h"
#include "support/printers.h"

namespace stepcast::test {
namespace {

using PolicyKeys = std::vector<std::string>;

const std::string four_layers = R"(
model: {base: llama3-8b, layers: 4}
cluster: {base: dgx-h100, devices: 1}
training: {seq_len: 8192, global_batch: 1}
software: ideal
)";

/// The numbers that one token saves in one more layer.
double saved_width(const PolicyKeys& changes) {
  const auto saved = [&](const std::string& layers) {
    PolicyKeys all = changes;
    all.push_back("model.layers=" + layers);
    return predict(four_layers, all).overall.memory.live.use[MemoryKind::activations];
  };
  return static_cast<double>((saved("5") - saved("4")).count()) / 8192 / 2;
}

constexpr double hidden_width = 4096;
constexpr double keys_and_values = 2 * 1024;
constexpr double ffn_width = 14336;
/// Flash attention saves an fp32 sum for each of 32 heads.
constexpr double softmax_sums = 2 * 32;
/// Two norms' inputs and outputs, queries, the context, gate, up and their product.
constexpr double whole_layer = 6 * hidden_width + keys_and_values + 3 * ffn_width + softmax_sums;

TEST(MemoryByTensor, ARecomputedModuleSavesOnlyItsInput) {
  const auto recomputing = [](const std::string& modules) {
    return saved_width({"training.recompute=selective", "training.recompute_modules=" + modules});
  };
  EXPECT_EQ(saved_width({}), whole_layer);
  EXPECT_EQ(recomputing("[layernorm]"), whole_layer - 2 * hidden_width);
  EXPECT_EQ(recomputing("[mlp]"), whole_layer - 3 * ffn_width);
  EXPECT_EQ(recomputing("[mlp, layernorm]"), whole_layer - 3 * ffn_width - 2 * hidden_width);
}

TEST(MemoryByTensor, ListedTensorsStayBesideTheInput) {
  const auto keeping = [](const std::string& list) {
    return saved_width({"training.recompute=full", list});
  };
  EXPECT_EQ(keeping("name=job"), hidden_width);
  EXPECT_EQ(keeping("training.saved_tensors=[context]"), 2 * hidden_width + softmax_sums);
  EXPECT_EQ(keeping("training.saved_tensors=[mlp_in]"), hidden_width + 2 * ffn_width);
  EXPECT_EQ(keeping("training.offloaded_tensors=[input, mlp_in]"), 0);
}

TEST(MemoryByTensor, AnOffloadedModulesInputsLeaveTheDevice) {
  EXPECT_EQ(saved_width({"training.offload_modules=[core_attn]"}),
            whole_layer - hidden_width - keys_and_values);
  EXPECT_EQ(saved_width({"training.offload_modules=[mlp_norm]"}), whole_layer - hidden_width);
}

TEST(MemoryByTensor, AnOffloadFindsTheTensorThatIsReallySaved) {
  const auto gain = [](PolicyKeys job, const std::string& module) {
    const double before = saved_width(job);
    job.push_back("training.offload_modules=" + module);
    return before - saved_width(job);
  };
  EXPECT_EQ(gain({"model.experts=4", "model.top_k=2"}, "mlp_norm"), hidden_width);
  EXPECT_EQ(gain({"training.precision_recipe=tensorwise"}, "attn_proj"), hidden_width);
}

TEST(MemoryByTensor, SparseAttentionRecomputesItsAbsorbedQueries) {
  const PolicyKeys job{"model=glm-5", "model.mtp_layers=0", "training.recompute=selective"};
  PolicyKeys recomputed = job;
  recomputed.emplace_back("training.recompute_modules=[core_attn, mla_up_proj]");
  // Each of 64 heads has a query of 512 + 64, and one of 192 before the absorption.
  EXPECT_EQ(saved_width(job) - saved_width(recomputed), 64 * (512 + 64 + 192));
}

TEST(MemoryByTensor, OnlyTheListedLayersAreRecomputed) {
  const auto saved = [](const PolicyKeys& changes) {
    return predict(four_layers, changes).overall.memory.live.use[MemoryKind::activations];
  };
  EXPECT_EQ(saved({}) - saved({"training.recompute=full", "training.recomputed_layer_ids=[0, 2]"}),
            Bytes(checked_round(2 * 8192 * 2 * (whole_layer - hidden_width))));
}

TEST(MemoryByTensor, AChunkedLossHoldsAnEighthOfTheLogits) {
  const auto peak = [](const std::string& loss) {
    return in_gib(predict(four_layers, {"software.loss=" + loss})
                      .overall.memory.live.use[MemoryKind::activations]);
  };
  EXPECT_NEAR(peak("fused-fp32") - peak("chunked"), 7.0 / 8 * 8192 * 128'256 * 4 / 0x1p30, 0.13);
}

TEST(MemoryByTensor, ModulesWithoutSelectiveRecomputationAreNamed) {
  EXPECT_THAT(scenario_of(four_layers, {"training.recompute_modules=[mlp]"}).warnings,
              testing::ElementsAre(testing::HasSubstr("training.recompute_modules has no effect")));
}

TEST(MemoryByTensor, TheAdviceOffersModulesBeforeWholeLayers) {
  const std::string advice = stepcast("run llama3-70b --set cluster.device.memory=58GiB").out;
  const std::size_t modules = advice.find("training.recompute_modules=layernorm");
  EXPECT_LT(modules, advice.find("training.recompute=full")) << advice;
}

TEST(LayoutStrings, GiveEachChunksLayersAndTheVirtualStages) {
  const Layout layout =
      scenario_of(four_layers, {"model.layers=12", "cluster.devices=2", "training.global_batch=2",
                                "parallel.pp=2", "parallel.stage_split=Et*2|(t*4|)*2ttL"})
          .job.layout;
  EXPECT_THAT(layout.chunk_layers, testing::ElementsAre(2, 4, 4, 2));
  EXPECT_EQ(layout.virtual_stages, 2);
}

Prediction sharded(PolicyKeys changes) {
  changes.insert(changes.end(),
                 {"cluster.devices=8", "training.global_batch=8", "parallel.zero=3"});
  return predict(four_layers, changes);
}

TEST(Fsdp, EachKindHoldsItsOwnTypes) {
  const auto bytes = [](const Prediction& prediction, MemoryKind kind) {
    return 8.0 * static_cast<double>(prediction.step.program.stages[0].resident[kind].count()) /
           static_cast<double>(prediction.totals.parameters);
  };
  const Prediction megatron = sharded({"software=megatron"});
  EXPECT_EQ(bytes(megatron, MemoryKind::weights), 2);
  EXPECT_EQ(bytes(megatron, MemoryKind::gradients), 2);
  EXPECT_EQ(bytes(megatron, MemoryKind::optimizer), 12);
  // FSDP2's shards are the fp32 weights themselves, and their gradients have their type.
  const Prediction torch = sharded({"software=fsdp"});
  EXPECT_EQ(bytes(torch, MemoryKind::weights), 4);
  EXPECT_EQ(bytes(torch, MemoryKind::gradients), 4);
  EXPECT_EQ(bytes(torch, MemoryKind::optimizer), 8);
}

TEST(Fsdp, WeightsThatStayAfterForwardAreGatheredOnce) {
  const auto gathered = [](const Prediction& prediction) {
    Bytes bytes;
    for (const CommunicationTotal& total : communication_totals(prediction.step.program, 0))
      bytes += total.kind == CollectiveKind::all_gather ? total.bytes : Bytes();
    return bytes;
  };
  const Prediction kept = sharded({"software=fsdp", "software.reshard_after_forward=false"});
  EXPECT_EQ(gathered(kept), Bytes(2 * kept.totals.parameters));
  const Prediction freed = sharded({"software=fsdp"});
  EXPECT_GT(gathered(freed), gathered(kept) + Bytes(2 * 4 * 4096 * 3 * std::int64_t{14336}));
  EXPECT_LT(freed.overall.memory.total, kept.overall.memory.total);
}

}  // namespace
}  // namespace stepcast::test
