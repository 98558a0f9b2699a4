// Where a step follows Megatron-LM d98e8a6, and PyTorch's FSDP.

#include <gmock/gmock.h>

#include "scenario/config/presets.h"
#include "support/printers.h"
#include "support/scratch.h"

namespace stepcast::test {
namespace {

using testing::ElementsAre;
using Changed = std::vector<std::string>;

/// A layer has 4 x 1024^2 + 3 x 1024 x 4096 + 2 x 1024 parameters, and either table 8,192 x 1,024.
const std::string sixteen_layers = R"(
model: {family: llama, layers: 16, hidden: 1024, heads: 8, vocab: 8192}
cluster: dgx-h100
training: {seq_len: 1024, global_batch: 8}
parallel: {dp: 8}
)";
constexpr std::int64_t in_a_layer = 16 * 1024 * 1024 + 2 * 1024;
constexpr std::int64_t in_a_table = 8192 * 1024;
constexpr std::int64_t in_all = 16 * in_a_layer + 2 * in_a_table + 1024;

Prediction with_timeline(const Changed& changes) {
  return simulate(scenario_of(sixteen_layers, changes), {.timeline = true});
}

/// Of the stage's first rank, in the order in which they end.
std::vector<RankTimeline::TaskSpan> spans_named(const Prediction& prediction, int stage,
                                                const std::string& start) {
  const Program& program = prediction.step.program;
  const Rank rank = program.mesh.moved(0, program.stage_axis, stage);
  std::vector<RankTimeline::TaskSpan> spans =
      prediction.outcome.timelines.at(prediction.outcome.folding.class_of(rank)).tasks;
  std::erase_if(spans, [&](const auto& span) { return !span.task->name.starts_with(start); });
  return spans;
}

std::vector<std::int64_t> reduced_parameters(const Changed& changes, int stage) {
  const Prediction prediction = with_timeline(changes);
  std::vector<std::int64_t> sizes;
  for (const auto& span : spans_named(prediction, stage, "reduce_scatter"))
    sizes.push_back(std::get<Communication>(span.task->work).bytes.count() / 4);
  return sizes;
}

// Three layers are the first to reach 40 million, and so are the head and two.
TEST(MegatronStep, OnlyTheFirstChunkIsCutIntoBuckets) {
  constexpr std::int64_t head = in_a_table + 1024;
  constexpr std::int64_t three = 3 * in_a_layer;
  EXPECT_THAT(reduced_parameters({}, 0), ElementsAre(head + 2 * in_a_layer, three, three, three,
                                                     three, 2 * in_a_layer + in_a_table));
  EXPECT_THAT(reduced_parameters({"parallel.pp=2"}, 0),
              ElementsAre(three, three, 2 * in_a_layer + in_a_table));
  EXPECT_THAT(reduced_parameters({"parallel.pp=2"}, 1), ElementsAre(8 * in_a_layer + head));
  EXPECT_THAT(reduced_parameters({"software.dp_overlap=false"}, 0), ElementsAre(in_all));
  // 128 ranks make it 128 million, which takes eight layers.
  EXPECT_THAT(reduced_parameters({"parallel.dp=128", "training.global_batch=128"}, 0),
              ElementsAre(head + 8 * in_a_layer, 8 * in_a_layer, in_a_table));
  EXPECT_EQ(reduced_parameters({"software.bucket_size=1"}, 0).size(), 18U);
  EXPECT_EQ(reduced_parameters({"software.bucketing=by-layer"}, 0).size(), 18U);
}

TEST(MegatronStep, WithoutInterleavingAStageGathersItsWeightsOnlyOnceItHasAnInput) {
  const auto gathers_before_input = [](const char* chunks) {
    const Prediction prediction =
        with_timeline({"parallel.pp=2", "training.global_batch=16", chunks});
    return spans_named(prediction, 1, "all_gather").front().start <
           spans_named(prediction, 1, "receive").front().end;
  };
  EXPECT_FALSE(gathers_before_input("parallel.virtual_stages=1"));
  EXPECT_TRUE(gathers_before_input("parallel.virtual_stages=2"));
}

// The norm reads a rank's fp32 gradients once, and scaling reads and writes them.
TEST(MegatronStep, ClippingSweepsTheGradientsThreeTimesAndJoinsAllStages) {
  const Changed bare{"software=ideal", "parallel.dp=1", "cluster.device.memory_bandwidth=1 TB/s"};
  Changed clipped = bare;
  clipped.emplace_back("software.gradient_clipping=true");
  EXPECT_NEAR(
      predict(sixteen_layers, clipped).step_seconds - predict(sixteen_layers, bare).step_seconds,
      3 * 4.0 * in_all / 1e12, 1e-9);

  const Prediction staged = with_timeline({"parallel.pp=4", "training.global_batch=32"});
  EXPECT_GT(spans_named(staged, 3, "adam").front().start,
            spans_named(staged, 0, "reduce_scatter").back().end);
}

// Two stages of one rank each make the same group for both.
TEST(MegatronStep, TheNormAndTheTiedEmbeddingAreReducedApart) {
  const Prediction prediction =
      predict(sixteen_layers, {"model.tied_embeddings=true", "parallel.dp=1", "parallel.pp=2"});
  const CommunicationTotal total = communication_totals(prediction.step.program, 0).front();
  EXPECT_EQ(total.count, 2);
  EXPECT_EQ(total.bytes, Bytes(4) * (in_a_table + 1));
}

TEST(MegatronStep, TheFp32CopyOfTheGradientsLivesOnlyInTheOptimizerStep) {
  const auto peak = [](const char* tokens) {
    return predict(sixteen_layers, {"training.grad_precision=bf16", tokens})
        .overall.memory.live.use;
  };
  // Weights and gradients take 2 bytes each, and a rank has an eighth of Adam's 12 and of the
  // copy's 4.
  const MemoryUse in_the_update = peak("training.seq_len=8");
  EXPECT_EQ(in_the_update.total(), Bytes(4 * in_all + 16 * in_all / 8));
  const MemoryUse in_backward = peak("training.seq_len=4096");
  EXPECT_EQ(in_backward[MemoryKind::optimizer], Bytes(12 * in_all / 8));
  EXPECT_EQ(in_backward[MemoryKind::gradients], Bytes(2 * in_all));
  const Prediction of_2021 = predict(sixteen_layers, {"software=megatron-2022"});
  EXPECT_EQ(of_2021.overall.memory.live.use[MemoryKind::optimizer], Bytes(16 * in_all));
}

TEST(MegatronStep, FsdpKeepsGradientsInTheWeightsType) {
  const auto gradients = [](const Changed& changes) {
    return scenario_of(sixteen_layers, changes).job.training.grad_precision;
  };
  EXPECT_EQ(gradients({"parallel.zero=1"}), DataType::fp32);
  EXPECT_EQ(gradients({"parallel.zero=2"}), DataType::bf16);
  EXPECT_EQ(gradients({"parallel.zero=3", "training.precision=fp16"}), DataType::fp16);
  EXPECT_EQ(gradients({"parallel.zero=3", "training.grad_precision=fp32"}), DataType::fp32);
  EXPECT_EQ(gradients({"parallel.zero=3", "software=ideal"}), DataType::fp32);
}

TEST(MegatronStep, HybridShardingStartsEachAllReduceBehindItsReduceScatter) {
  const Prediction prediction =
      with_timeline({"parallel.dp=32", "training.global_batch=64", "training.seq_len=16384",
                     "parallel.zero=3", "parallel.zero_group=8"});
  const auto scatters = spans_named(prediction, 0, "reduce_scatter layer");
  const auto reductions = spans_named(prediction, 0, "all_reduce layer");
  // Only the second micro-batch's gradients go on to the replicas.
  ASSERT_EQ(scatters.size(), 32U);
  ASSERT_EQ(reductions.size(), 16U);
  for (int layer = 0; layer < 16; ++layer) {
    // Between the two, a short kernel adds the shard to the first micro-batch's.
    EXPECT_GE(reductions[layer].start, scatters[16 + layer].end) << layer;
    EXPECT_LT(reductions[layer].start, scatters[16 + layer].end + 20_us) << layer;
  }
}

// The extra layer repeats its merge of two hidden states and a block, or only its attention.
TEST(MegatronStep, ExtraPredictionLayersAreRecomputedUnlessOnlySomeLayersAre) {
  const auto repeated_flops = [](const Changed& changes) {
    const auto seconds = [](Changed own, const char* depth) {
      own.insert(own.end(), {"software=ideal", "parallel.dp=1", "training.global_batch=1",
                             "cluster.device.memory_bandwidth=1e6 TB/s", depth});
      return predict(sixteen_layers, own).step_seconds;
    };
    const auto extra = [&](const Changed& own) {
      return seconds(own, "model.mtp_layers=2") - seconds(own, "model.mtp_layers=0");
    };
    return (extra(changes) - extra({})) * 989e12 / 2;
  };
  constexpr double attention = 2 * 0x1p30;
  EXPECT_NEAR(repeated_flops({"training.recompute=full"}), 2 * (2 + 16) * 0x1p30 + attention, 1e7);
  EXPECT_NEAR(repeated_flops({"training.recompute=selective"}), attention, 1e7);
  EXPECT_NEAR(repeated_flops({"training.recompute=full", "training.recompute_layers=3"}), 0, 1e7);
}

// Without sequence parallelism, nothing else is gathered. 8 + 2 + 2 heads of 128 for 1,024 tokens.
TEST(MegatronStep, QueriesAreGatheredWithTheKeysWhereTpExceedsTheKeyHeads) {
  const auto moved = [](const char* tp, CollectiveKind kind, const char* change = "name=job") {
    const Prediction prediction =
        predict(sixteen_layers, {"model.kv_heads=2", "parallel.dp=1", "training.global_batch=1",
                                 "parallel.sequence_parallel=false", tp, change});
    Bytes sum;
    for (const CommunicationTotal& total : communication_totals(prediction.step.program, 0))
      sum += total.kind == kind ? total.bytes : Bytes();
    return sum;
  };
  for (const CollectiveKind kind : {CollectiveKind::all_gather, CollectiveKind::reduce_scatter}) {
    EXPECT_EQ(moved("parallel.tp=4", kind), Bytes(2) * 16 * 1024 * 12 * 128);
    EXPECT_EQ(moved("parallel.tp=4", kind, "training.precision=fp8"), moved("parallel.tp=4", kind));
    EXPECT_EQ(moved("parallel.tp=2", kind), Bytes());
  }
}

// It ran: pytorch/torchtitan, pull request 481.
TEST(MegatronStep, FsdpWithTpSplitsTheSequenceAndUsesFlash) {
  const Scenario scenario = scenario_of(R"(
model: llama3-405b
cluster: {base: dgx-h100, devices: 128}
software: fsdp
training: {seq_len: 8192, global_batch: 32, micro_batch: 2, recompute: full}
parallel: {tp: 8}
)");
  EXPECT_EQ(scenario.settings.text("software.attention"), "flash");
  EXPECT_TRUE(simulate(scenario).fits);
}

TEST(DevicePresets, GiveUsableMemoryAndAHostLink) {
  for (const auto& [device, gib] :
       {std::pair{"h100", 79.11}, {"h200", 139.8}, {"b200", 178.35}, {"gb200", 184.31}}) {
    const Scenario scenario =
        scenario_of(sixteen_layers, {std::string("cluster.device=") + device});
    EXPECT_NEAR(in_gib(scenario.device.memory), gib, 1e-6) << device;
  }
  EXPECT_EQ(scenario_of(sixteen_layers, {"cluster=gb200-nvl72"}).device.rates.multiprocessors, 152);
  for (const std::string& cluster : preset_names("clusters")) {
    const char* precision =
        cluster == "dgx-v100" ? "training.precision=fp16" : "training.precision=bf16";
    EXPECT_NO_THROW(
        predict(sixteen_layers, {"cluster=" + cluster, "training.offload=both", precision}))
        << cluster;
  }
}

}  // namespace
}  // namespace stepcast::test
