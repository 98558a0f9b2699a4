// The host's launches, what spares it them, and stored profiles from before they were counted.

#include <gmock/gmock.h>

#include "support/json_results.h"
#include "support/printers.h"

namespace stepcast::test {
namespace {

/// The device is so fast, and the host so slow, that a step's milliseconds count its launches.
const std::string host_bound = R"(
model: {family: llama, layers: 2, hidden: 64, heads: 2, vocab: 128}
cluster: {base: dgx-h100, devices: 1}
training: {seq_len: 64, global_batch: 1}
software: {base: ideal, launch_cost: 1 ms}
)";

/// Those of one layer, forward and backward, in one more micro-batch.
double launches(std::vector<std::string> changes) {
  const auto of = [&](const std::string& layers, const std::string& batch) {
    changes.insert(changes.end(), {"model.layers=" + layers, "training.global_batch=" + batch});
    return predict(host_bound, changes).step_seconds * 1000;
  };
  return std::round(of("3", "2") - of("3", "1") - of("2", "2") + of("2", "1"));
}

TEST(Launches, GraphsLeaveACopyAndALaunchForEachCapturedRun) {
  EXPECT_EQ(launches({"software.cuda_graphs=layer"}), 2 * 2);
  EXPECT_EQ(launches({"software.cuda_graphs=full"}), 0);
  // What one half's graph spares, the other half's leaves.
  EXPECT_EQ(launches({"software.cuda_graphs=[attn]"}) + launches({"software.cuda_graphs=[mlp]"}),
            launches({}) + 2 * 2 * 2);
}

TEST(Launches, CompilingRemovesTheEagerKernels) {
  // Queries and keys are rotated in both passes, in five kernels each in place of one.
  EXPECT_EQ(launches({"software.fused_kernels=[norm]", "software.fusion=false"}) -
                launches({"software.fusion=false"}),
            4 * (5 - 1));
  EXPECT_EQ(
      launches({"software.fused_kernels=none", "software.fusion=false", "software.compile=true"}),
      launches({"software.fusion=true"}));
}

TEST(Launches, SequentialExpertsEachLaunchTheirOwnKernels) {
  const auto with = [](const std::string& how, const std::string& experts) {
    return launches({"model.top_k=2", "model.experts=" + experts, "software.expert_matmul=" + how});
  };
  // Two matmuls and the activation, and backward four matmuls and the activation's gradient.
  EXPECT_GE(with("sequential", "5") - with("sequential", "4"), 3 + 5);
  EXPECT_EQ(with("sequential", "8") - with("sequential", "4"),
            4 * (with("sequential", "5") - with("sequential", "4")));
  EXPECT_EQ(with("fused", "8"), with("fused", "4"));
}

// Transformer Engine's split_quantize.
TEST(Launches, GroupedExpertsAreCastOneByOneOnlyUnderSomeRecipes) {
  const auto of_one_more_expert = [](std::vector<std::string> changes) {
    changes.insert(changes.end(), {"model.top_k=2", "model.hidden=128", "model.ffn_hidden=128",
                                   "software.batched_launch_cost=1 ms", "model.experts=4"});
    const double of_four = launches(changes);
    changes.back() = "model.experts=5";
    return launches(changes) - of_four;
  };
  // Two matmuls, and four in backward. Each of the two has its input and its gradient cast.
  EXPECT_EQ(of_one_more_expert({}), 6);
  EXPECT_EQ(of_one_more_expert({"training.precision_recipe=delayed"}), 6);
  EXPECT_EQ(of_one_more_expert({"training.precision_recipe=nvfp4", "cluster.base=dgx-b200"}), 6);
  EXPECT_EQ(of_one_more_expert({"training.precision_recipe=delayed", "cluster.base=dgx-b200"}),
            6 + 4);
  EXPECT_EQ(of_one_more_expert({"training.precision_recipe=blockwise"}), 6 + 4);
  EXPECT_EQ(of_one_more_expert(
                {"training.precision_recipe=blockwise", "training.fp8_activation_input=true"}),
            6 + 4);
  // The maximum and the scale take a kernel each.
  EXPECT_EQ(of_one_more_expert({"training.precision_recipe=tensorwise"}), 6 + 4 * 3);
}

TEST(Launches, WaitingForTokenCountsCostsTheHostItsLead) {
  const std::string job = R"(
model: {base: mixtral-8x7b, layers: 4}
cluster: {base: dgx-h100, devices: 8}
training: {seq_len: 4096, global_batch: 8}
parallel: {ep: 8}
software: {base: ideal, launch_cost: 20 us}
)";
  const auto gap = [&](const std::string& free) {
    return predict(job, {"software.sync_free=" + free}).overall.times.launch_gap;
  };
  // In each of four layers, the device idles for at least the next launch.
  EXPECT_GE(gap("false") - gap("true"), 4 * 20e-6 * 0.999);
}

TEST(Launches, Fp8IsFasterThanBf16WhereKernelsAreShort) {
  const std::string job = R"(
model: llama3-70b
cluster: {base: gb200-nvl72, devices: 64}
training: {seq_len: 4096, global_batch: 128}
parallel: {tp: 8}
software: {base: megatron, cuda_graphs: layer}
)";
  EXPECT_LT(predict(job, {"training.precision=fp8"}).step_seconds, predict(job).step_seconds);
}

TEST(Launches, DelayedScalingIsFasterThanBf16OnSmallExperts) {
  const std::string job = R"(
model: qwen3-30b-a3b
cluster: {base: dgx-h100, devices: 64}
training: {seq_len: 4096, global_batch: 512}
parallel: {ep: 8}
)";
  EXPECT_LT(predict(job, {"training.precision=fp8"}).step_seconds, predict(job).step_seconds);
}

TEST(Launches, AStoredProfileKeepsItsRatioToThePreset) {
  const auto cost = [](const std::string& software) {
    return in_seconds(scenario_of(small_job + "software: " + software).runtime.launch_cost);
  };
  // As 935de57 stored them, when the preset had 132 us.
  const std::string stored =
      "{name: megatron, step_overhead: 18 ms, runtime_memory: 2 GiB, matmul_speed: "
      "1, ";
  EXPECT_NEAR(cost(stored + "launch_cost: 132 us}"), cost("megatron"), 1e-8);
  EXPECT_NEAR(cost(stored + "launch_cost: 66 us}"), cost("megatron") / 2, 1e-8);
  EXPECT_NEAR(cost(stored + "launch_cost: 132 us, batched_launch_cost: 6 us}"), 132e-6, 1e-12);
  EXPECT_NEAR(cost("{base: megatron, launch_cost: 132 us}"), 132e-6, 1e-12);
  EXPECT_EQ(scenario_of(small_job + "software: " + stored + "launch_cost: 132 us}",
                        {"software.launch_cost=40us"})
                .runtime.launch_cost,
            40_us);
}

}  // namespace
}  // namespace stepcast::test
