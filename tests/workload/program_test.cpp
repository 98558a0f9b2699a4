#include <gmock/gmock.h>

#include "scenario/allocator.h"
#include "support/printers.h"
#include "support/property.h"
#include "support/random_job.h"
#include "support/scratch.h"
#include "workload/program/overlap.h"

namespace stepcast::test {
namespace {

/// GPT-3 175B's layer, as in arXiv:2205.05198.
constexpr double s = 2048;
constexpr double b = 1;
constexpr double h = 12288;
constexpr double a = 96;
constexpr double t = 8;

/// What a layer's forward block takes and doesn't give back. Its output is the next layer's input.
double saved_by_layer(const Layout& layout, Recompute recompute, bool fusion) {
  const Job job{
      model_of("family=gpt layers=1 hidden=12288 heads=96 vocab=51200 max_positions=2048"),
      {.seq_len = 2048, .recompute = recompute},
      layout,
      {.attention = AttentionKernel::unfused, .fusion = fusion}};
  const Program program = lower(job).program;
  const Routine& forward = program.routines[(*program.stages[0].steps.begin()).routine];
  MemoryUse kept;
  for (const Task& task : program.blocks[forward.calls[1].block].tasks) {
    kept += task.acquires - task.releases;
  }
  EXPECT_EQ(kept[MemoryKind::temporary], Bytes());
  return static_cast<double>(kept[MemoryKind::activations].count());
}

TEST(SavedActivations, MatchThePublishedFormulas) {
  const Layout tp{.tp = 8};
  const Layout tp_and_sp{.tp = 8, .sequence_parallel = true};
  for (const bool fusion : {true, false}) {
    EXPECT_DOUBLE_EQ(saved_by_layer({}, Recompute::none, fusion), s * b * h * (34 + 5 * a * s / h));
    EXPECT_DOUBLE_EQ(saved_by_layer(tp, Recompute::none, fusion),
                     s * b * h * (10 + 24 / t + 5 * a * s / (h * t)));
    EXPECT_DOUBLE_EQ(saved_by_layer(tp_and_sp, Recompute::none, fusion),
                     s * b * h * (34 + 5 * a * s / h) / t);
    EXPECT_DOUBLE_EQ(saved_by_layer(tp, Recompute::selective, fusion), s * b * h * (10 + 24 / t));
    EXPECT_DOUBLE_EQ(saved_by_layer(tp_and_sp, Recompute::selective, fusion), 34 * s * b * h / t);
    EXPECT_DOUBLE_EQ(saved_by_layer(tp, Recompute::full, fusion), 2 * s * b * h);
  }
}

TEST(Program, DoesNotGrowWithMicroBatchesOrDevices) {
  Job job{
      model_of("family=llama layers=8 hidden=512 ffn_hidden=1024 heads=8 kv_heads=4 vocab=1000"),
      {256, 8},
      {.dp = 2, .tp = 2, .pp = 2}};
  const Program small = lower(job).program;
  job.layout.dp = 200;
  job.training.global_batch = 80'000;
  const Program large = lower(job).program;
  EXPECT_EQ(large.blocks.size(), small.blocks.size());
  EXPECT_EQ(large.routines.size(), small.routines.size());
  EXPECT_EQ(large.communicators.size(), small.communicators.size());
}

TEST(Overlap, AMatmulThatIsCutKeepsItsLargestTensor) {
  for (const bool follows_gather : {false, true}) {
    Task matmul{"matmul", Kernel(MatmulShape())};
    matmul.ops = {0};
    matmul.acquire(MemoryKind::temporary, 100_MB);
    const Task call{"call", Communication{follows_gather ? CollectiveKind::all_gather
                                                         : CollectiveKind::reduce_scatter}};
    const Task reader{"reader", Kernel(Roofline())};
    const Block block = overlap_collectives(
        follows_gather ? std::vector<Dependent>{{call, {}, 4, true}, {matmul, {0}}, {reader, {1}}}
                       : std::vector<Dependent>{{matmul}, {call, {0}, 4, true}, {reader, {1}}},
        1);
    EXPECT_EQ(block.tasks.size(), 4U);
    EXPECT_EQ(largest_tensor(block), 100_MB);
  }
}

// Otherwise ranks of different speeds could reach the two calls in different orders.
TEST(Overlap, PairedPassesKeepTheirCallsOnOneCommunicatorInOrder) {
  constexpr int side_stream = 1;
  const Task on_main{"forward", Communication{CollectiveKind::all_gather}};
  const Task beside{"backward", Communication{CollectiveKind::all_reduce}, side_stream};
  Task exchange{"tokens", Communication{.kind = CollectiveKind::all_to_all, .slot = 1}};
  exchange.of_experts = true;
  const Block block = interleave_passes({on_main}, {beside, exchange}, side_stream);
  ASSERT_EQ(block.tasks.size(), 3U);
  EXPECT_EQ(block.tasks.front().name, "backward");
  EXPECT_EQ(block.tasks.back().name, "forward");
  EXPECT_THAT(block.tasks.back().after, testing::ElementsAre(0));
}

TEST(ProgramProperty, AStageGivesBackAllThatItTakesAndNeverMore) {
  for_all([] {
    const Job job = draw_any_job(64);
    RC_LOG() << describe(job);
    const Program program = lower(job).program;
    for (const StageProgram& stage : program.stages) {
      MemoryUse held;
      for (const Step& step : stage.steps) {
        for (const Call& call : program.routines[step.routine].calls) {
          for (const Task& task : program.blocks[call.block].tasks) {
            held += task.acquires - task.releases;
            for (const MemoryKind kind : memory_kinds) RC_ASSERT(held[kind] >= Bytes());
          }
        }
      }
      RC_ASSERT(held == MemoryUse());
    }
  });
}

}  // namespace
}  // namespace stepcast::test
