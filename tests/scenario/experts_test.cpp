#include <gmock/gmock.h>

#include "support/printers.h"
#include "support/scratch.h"

namespace stepcast::test {
namespace {

/// Bound by arithmetic alone, so that times follow from FLOPs.
const std::string mixtral = R"(
model: mixtral-8x7b
cluster:
  base: dgx-h100
  devices: 8
  device: {memory_bandwidth: 1e6 TB/s}
  scale_up: {latency: 0 us}
training: {seq_len: 4096, global_batch: 8}
parallel: {ep: 8}
software: ideal
)";

// For one rank's 4,096 tokens: forward and backward of 2 experts' 3 matrices in 32 layers.
constexpr double expert_seconds = 3 * 2.0 * 4096 * 2 * 3 * 4096 * 14336 * 32 / 989e12;

TEST(Experts, ParameterCounts) {
  const auto parameters = [](const std::string& model) {
    return predict(mixtral, {"model=" + model}).totals.parameters;
  };
  EXPECT_EQ(parameters("mixtral-8x7b"), 46'702'792'704);
  EXPECT_EQ(parameters("qwen3-235b-a22b"), 235'093'634'560);
  EXPECT_EQ(parameters("deepseek-v3"), 671'026'404'352);
}

TEST(Experts, ModelFlopsCountTheActiveParametersAtAnyEp) {
  // Of the 12,879,925,248 active, the embedding and the norms are in no matmul.
  const double per_token =
      2 * (12'879'925'248.0 - 32'000 * 4096 - 65 * 4096) + 32 * 2.0 * 4096 * 4096;
  for (const char* change : {"parallel.ep=1", "parallel.ep=8", "training.capacity_factor=1.3"}) {
    EXPECT_DOUBLE_EQ(predict(mixtral, {change}).totals.step_flops.count, 3 * per_token * 8 * 4096);
  }
  EXPECT_NEAR(predict(mixtral, {"parallel.ep=1"}).overall.times.compute,
              predict(mixtral).overall.times.compute, 1e-5);
}

TEST(Experts, DroppedTokensDoNoFlops) {
  const double all = predict(mixtral).totals.step_flops.count;
  for (const char* pads : {"training.pad_to_capacity=true", "training.pad_to_capacity=false"}) {
    const Prediction prediction = predict(mixtral, {"training.capacity_factor=0.25", pads});
    EXPECT_DOUBLE_EQ(prediction.totals.step_flops.count, all - 0.75 * 8 * expert_seconds * 989e12);
    EXPECT_LT(prediction.mfu, 1);
  }
}

// Qwen3 30B. It ran: NVIDIA-NeMo/Megatron-Bridge, pull request 2499.
TEST(Experts, AJobThatRanFits) {
  EXPECT_TRUE(predict(R"(
model: {family: llama, layers: 48, hidden: 2048, ffn_hidden: 6144, heads: 32, kv_heads: 4, head_dim: 128,
  vocab: 151936, qk_norm: true, experts: 128, top_k: 8, expert_ffn_hidden: 768}
cluster: {base: dgx-b200, devices: 8}
training: {seq_len: 4096, global_batch: 64, micro_batch: 4, grad_precision: bf16}
parallel: {ep: 8}
)")
                  .fits);
}

TEST(Experts, TokensGoOutAndBackInBothPasses) {
  const Prediction prediction = predict(mixtral);
  const std::vector<CommunicationTotal> totals = communication_totals(prediction.step.program, 0);
  ASSERT_EQ(totals.size(), 2U);
  // Each expert lives on one rank, so only the other weights' gradients are reduced.
  EXPECT_EQ(totals[0].axis, "dp");
  EXPECT_EQ(totals[0].bytes, Bytes(4) * (46'702'792'704 - 32LL * 8 * 3 * 4096 * 14336));
  EXPECT_EQ(totals[1].axis, "ep");
  // The gates go out with the tokens, and their gradients come back.
  EXPECT_EQ(totals[1].count, (4 + 2) * 32);
  EXPECT_EQ(totals[1].bytes, Bytes(2) * 4096 * 2 * (4 * 4096 + 2) * 32);
}

TEST(Experts, TheirOptimizerIsShardedOverTheirOwnReplicas) {
  const double experts = 32.0 * 8 * 3 * 4096 * 14336;
  const MemoryUse use =
      predict(mixtral, {"parallel.ep=4", "parallel.zero=1"}).overall.memory.live.use;
  EXPECT_EQ(use[MemoryKind::weights], Bytes(checked_round(2 * (46'702'792'704 - experts * 3 / 4))));
  EXPECT_EQ(use[MemoryKind::optimizer], Bytes(12 * 46'702'792'704 / 8));
}

TEST(Experts, TimeAndMemoryFollowTheBusiestRank) {
  const Prediction even = predict(mixtral);
  const auto extra_compute = [&](const std::vector<std::string>& overrides) {
    return predict(mixtral, overrides).overall.times.compute - even.overall.times.compute;
  };
  // The step waits for the busiest rank, and the others have that much less to do.
  EXPECT_NEAR(extra_compute({"training.routing_skew=1.5"}), 0, 1e-5);
  const std::string free = "cluster.scale_up.bandwidth=1e6 TB/s";
  EXPECT_NEAR(predict(mixtral, {"training.routing_skew=1.5", free}).step_seconds -
                  predict(mixtral, {free}).step_seconds,
              0.5 * expert_seconds, 1e-5);
  EXPECT_NEAR(extra_compute({"training.routing_skew=1.5", "parallel.ep=1"}), 0, 1e-5);
  EXPECT_NEAR(extra_compute({"training.capacity_factor=1.25"}), 0.25 * expert_seconds, 1e-5);
  EXPECT_NEAR(extra_compute({"training.capacity_factor=1.25", "training.pad_to_capacity=false"}), 0,
              1e-5);
  // Half as many slots again, each with its input, gate, up and their product. Its output is not
  // saved.
  const auto saved = [](const Prediction& prediction) {
    return in_gib(prediction.overall.memory.live.use[MemoryKind::activations]);
  };
  EXPECT_NEAR(saved(predict(mixtral, {"training.routing_skew=1.5"})) - saved(even),
              32 * 4096.0 * 2 * (4096 + 3 * 14336) / 0x1p30, 0.02);
}

TEST(Experts, DualPipeHidesAllToAllUnderTheOtherPass) {
  const auto exposed = [](const std::string& schedule) {
    return predict(mixtral, {"cluster.devices=16", "parallel.pp=2", "training.global_batch=512",
                             "parallel.schedule=" + schedule})
        .overall.times.exposed_comm;
  };
  // 64 micro-batches of 16 layers, with 4 all-to-alls of 64 MiB. Few are outside the pairs.
  const double all_to_all = 64 * 16 * 4 * 0x1p26 * 7 / 8 / 450e9;
  EXPECT_GT(exposed("zb-v"), all_to_all);
  EXPECT_LT(exposed("dualpipe-v"), exposed("zb-v") - 0.8 * all_to_all);
}

}  // namespace
}  // namespace stepcast::test
