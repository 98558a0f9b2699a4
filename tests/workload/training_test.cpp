// Which weights train, and what backward keeps. No config key spells most of these policies.

#include <gmock/gmock.h>

#include "support/printers.h"
#include "support/property.h"
#include "support/random_job.h"
#include "support/scratch.h"
#include "workload/program/kernels.h"
#include "workload/verify/verify.h"

namespace stepcast::test {
namespace {

/// One Llama layer on each of two dp ranks, with flash attention and fused kernels.
class SmallLlama : public testing::Test {
 protected:
  static constexpr std::int64_t tokens = 32;
  static constexpr std::int64_t hidden = 256;
  static constexpr std::int64_t kv_width = 128;
  static constexpr std::int64_t ffn = 768;
  static constexpr std::int64_t vocab = 1024;

  // Activations, in bytes of bf16. Flash attention also saves an fp32 log-sum-exp for each head.
  static constexpr std::int64_t stream = 2 * tokens * hidden;
  static constexpr std::int64_t keys = 2 * tokens * kv_width;
  static constexpr std::int64_t wide = 2 * tokens * ffn;
  static constexpr std::int64_t log_sums = 4 * tokens * 4;
  /// The input, both norms' outputs, the queries, the context and the residual; the keys and the
  /// values; the gate, up and their product.
  static constexpr std::int64_t all_saved = 6 * stream + 2 * keys + 3 * wide + log_sums;

  static constexpr std::int64_t attention_weights = 2 * hidden * (hidden + kv_width);
  static constexpr std::int64_t mlp_matrix = hidden * ffn;
  static constexpr std::int64_t layer_matrices = attention_weights + 3 * mlp_matrix;
  static constexpr std::int64_t parameters = layer_matrices + 2 * vocab * hidden + 3 * hidden;

  struct Totals {
    /// What the layer's forward pass leaves allocated.
    std::int64_t saved = 0;
    std::int64_t offloaded = 0;
    /// Of the layer's matmuls, as the weights that each token is multiplied by.
    std::int64_t weights_applied = 0;
    /// Over dp, in the whole model.
    std::int64_t all_reduced = 0;
    MemoryUse resident;
  };

  [[nodiscard]] Totals totals() const {
    const Program program = simulate(scenario).step.program;
    Totals sum{.resident = program.stages[0].resident};
    for (const Step& step : program.stages[0].steps) {
      const Routine& routine = program.routines[step.routine];
      for (const Call& call : routine.calls) {
        for (const Task& task : program.blocks[call.block].tasks)
          count(task, call.position == 1, routine.name == "forward", sum);
      }
    }
    return sum;
  }

  static void count(const Task& task, bool in_layer, bool forward, Totals& sum) {
    if (const auto* call = std::get_if<Communication>(&task.work)) {
      sum.all_reduced += call->bytes.count();
      return;
    }
    if (!in_layer) return;
    const auto& kernel = std::get<Kernel>(task.work);
    if (std::holds_alternative<MatmulShape>(kernel))
      sum.weights_applied += std::llround(flops_of(kernel).count / (2 * tokens));
    if (!forward) return;
    const std::int64_t net = (task.acquires - task.releases).total().count();
    std::holds_alternative<HostCopy>(kernel) ? sum.offloaded -= net : sum.saved += net;
  }

  Scenario scenario = scenario_of(R"(
model: {base: llama3-8b, layers: 1, hidden: 256, heads: 4, kv_heads: 2, head_dim: 64,
        ffn_hidden: 768, vocab: 1024}
cluster: {base: dgx-h100, devices: 2}
training: {seq_len: 32, global_batch: 2, grad_precision: fp32, offload: activations}
parallel: {zero: 0}
software: {base: ideal, gradient_clipping: false})");
  Training& training = scenario.job.training;

  SmallLlama() { training.offload = Offload::none; }  // The device keeps its link to the host.
};

TEST_F(SmallLlama, ByDefaultAllIsKeptAndAllTrains) {
  const Totals all = totals();
  EXPECT_EQ(all.saved, all_saved);
  EXPECT_EQ(all.offloaded, 0);
  EXPECT_EQ(all.weights_applied, 3 * layer_matrices);
  EXPECT_EQ(all.all_reduced, 4 * parameters);
}

TEST_F(SmallLlama, FrozenWeightsHaveNoGradientStateOrReduction) {
  training.frozen = {ModelPart::mixer, ModelPart::mlp, ModelPart::head};
  const Totals frozen = totals();
  // Only weight gradients read the norms' outputs and the gated product.
  EXPECT_EQ(frozen.saved, all_saved - 2 * stream - wide);
  EXPECT_EQ(frozen.weights_applied, 2 * layer_matrices);
  EXPECT_EQ(frozen.all_reduced, 4 * vocab * hidden);
  EXPECT_EQ(frozen.resident[MemoryKind::weights], Bytes(2 * parameters));
  EXPECT_EQ(frozen.resident[MemoryKind::gradients], Bytes(4 * vocab * hidden));
  EXPECT_EQ(frozen.resident[MemoryKind::optimizer], Bytes(12 * vocab * hidden));
}

TEST_F(SmallLlama, NothingRunsBackwardBeforeTheFirstWeightThatTrains) {
  training.frozen = {ModelPart::embedding, ModelPart::mixer, ModelPart::mlp};
  const Totals frozen = totals();
  EXPECT_EQ(frozen.saved, 0);
  EXPECT_EQ(frozen.weights_applied, layer_matrices);
}

TEST_F(SmallLlama, Zero3StillShardsFrozenWeights) {
  scenario.job.layout.zero = 3;
  training.frozen = {ModelPart::mixer, ModelPart::mlp, ModelPart::head};
  const MemoryUse resident = totals().resident;
  EXPECT_EQ(resident[MemoryKind::weights], Bytes(2 * parameters / 2));
  EXPECT_EQ(resident[MemoryKind::optimizer], Bytes(12 * vocab * hidden / 2));
}

TEST_F(SmallLlama, ARecomputedTensorIsNotSaved) {
  training.retention_rules = {{"norm?", Retention::recompute}};
  const Totals norms = totals();
  EXPECT_EQ(norms.saved, all_saved - 2 * stream);
  EXPECT_EQ(norms.weights_applied, 3 * layer_matrices);
}

TEST_F(SmallLlama, ACheckpointKeepsItsOutputForLaterOperators) {
  training.retention_rules = {{"core_attn", Retention::recompute, true}};
  EXPECT_EQ(totals().saved, all_saved - log_sums);
  training.retention_rules = {{"core_attn", Retention::recompute, false}};
  EXPECT_EQ(totals().saved, all_saved - log_sums - stream);
}

TEST_F(SmallLlama, TheFirstRuleDecidesAndOnlyWhatBackwardReadsIsRecomputed) {
  training.retention_rules = {{"gate"}, {"up"}, {"*", Retention::recompute}};
  const Totals listed = totals();
  EXPECT_EQ(listed.saved, stream + 2 * wide);
  // Nothing reads the output of `down`.
  EXPECT_EQ(listed.weights_applied, 3 * layer_matrices + attention_weights);
}

TEST_F(SmallLlama, OnlyTheNamedTensorsGoToTheHost) {
  training.retention_rules = {{"gate", Retention::offload}, {"input", Retention::offload}};
  EXPECT_EQ(totals().offloaded, wide + stream);
  training.retention_rules = {{"gate"}};
  training.offload = Offload::activations;
  EXPECT_EQ(totals().offloaded, all_saved - wide);
}

TEST_F(SmallLlama, TheKeysAreSpellingsOfThePolicy) {
  training.recompute = Recompute::full;
  training.offload = Offload::activations;
  const Totals spelled = totals();
  EXPECT_EQ(spelled.offloaded, stream);
  EXPECT_EQ(spelled.weights_applied, 4 * layer_matrices);
  const double seconds = simulate(scenario).step_seconds;
  training.recompute = Recompute::none;
  training.offload = Offload::none;
  training.retention_rules = {{"*", Retention::recompute, true}, {"input", Retention::offload}};
  EXPECT_EQ(simulate(scenario).step_seconds, seconds);
}

TEST(TrainingProperty, AnyPolicyAndFrozenWeightsComputeTheSameStepAndFreeAllMemory) {
  for_all([] {
    Job job = draw_any_job(8);
    Training& training = job.training;
    std::vector retentions{Retention::keep, Retention::recompute, Retention::recompute};
    // Paired passes refuse to offload.
    if (!job.layout.traits().pairs_passes) retentions.push_back(Retention::offload);
    for (int rules = draw(0, 3); rules > 0; --rules) {
      const RetentionRule& rule = training.retention_rules.emplace_back(
          draw_from<std::string>({"*", "norm*", "core_attn", "linear", "query*", "out*", "*up",
                                  "experts.*", "*.residual", "input"}),
          draw_from(retentions), draw_flag());
      RC_LOG() << rule.tensors << ' ' << static_cast<int>(rule.retention) << rule.is_checkpoint
               << ' ';
    }
    RC_LOG() << describe(job);
    const TrainingStep step = lower(job);
    for (const StageProgram& stage : step.program.stages) {
      MemoryUse held;
      for (const Step& each : stage.steps) {
        for (const Call& call : step.program.routines[each.routine].calls) {
          for (const Task& task : step.program.blocks[call.block].tasks)
            held += task.acquires - task.releases;
        }
      }
      RC_ASSERT(held == MemoryUse());
    }
    const Reference reference(job);
    const StepInputs inputs = reference.random_inputs(1);
    const Verification result =
        compare_step(job, step, inputs, reference.loss_and_gradients(inputs));
    RC_LOG() << "\n" << result.worst;
    RC_ASSERT(result.max_error < Verification::tolerance);
  });
}

}  // namespace
}  // namespace stepcast::test
