#include <gmock/gmock.h>

#include "support/printers.h"
#include "support/random_job.h"
#include "workload/ops/collective.h"
#include "workload/program/kernels.h"
#include "workload/program/module_stages.h"

namespace stepcast::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;

/// The kinds and axes of a graph's collectives and slices that `pick` chooses.
template <class Pick>
std::vector<std::string> movements(const Graph& graph, Pick pick) {
  std::vector<std::string> found;
  for (const Op& op : graph.ops) {
    if ((!op.is_collective() && op.kind != &ops::slice_op) || !pick(op.phase)) continue;
    found.push_back(std::string(op.kind == &ops::slice_op ? "slice" : name_of(op.movement.kind)) +
                    " " + graph.mesh.name(op.movement.axes));
  }
  return found;
}

bool in_forward(Phase phase) { return phase == Phase::forward; }

std::vector<std::string> path(const Placement& from, const Placement& to) {
  Graph graph{.mesh = Mesh({{"a", 2}, {"b", 2}}), .dims = {{"rows", 8}, {"columns", 8}}};
  const Tensor result =
      reshard(graph, graph.add({.dims = {0, 1}, .placement = from}), to, Phase::forward);
  EXPECT_EQ(graph[result].placement, to);
  return movements(graph, in_forward);
}

TEST(Reshard, EachDisagreementHasItsCollective) {
  const Placement whole{{{}, {}}};
  const Placement by_rows{{{0}, {}}};
  const Placement partial{.split = {{}, {}}, .partial = {0, 1}};
  EXPECT_THAT(path(by_rows, by_rows), IsEmpty());
  EXPECT_THAT(path(whole, by_rows), ElementsAre("slice a"));
  EXPECT_THAT(path(by_rows, whole), ElementsAre("all_gather a"));
  EXPECT_THAT(path(by_rows, {{{}, {0}}}), ElementsAre("all_to_all a"));
  EXPECT_THAT(path(partial, whole), ElementsAre("all_reduce a+b"));
  EXPECT_THAT(path(partial, by_rows), ElementsAre("reduce_scatter a", "all_reduce b"));
  EXPECT_THAT(path(partial, {{{}, {}}, {1, 0}}), ElementsAre("reduce_scatter b+a"));
  EXPECT_THAT(path({{{0, 1}, {}}}, {{{1}, {}}}), ElementsAre("all_gather a+b", "slice b"));
}

const std::string small_sizes =
    " layers=4 hidden=512 ffn_hidden=1024 heads=8 kv_heads=4 vocab=1000";
constexpr ModuleId layer_module = 1;
constexpr ModuleId head_module = 2;

Job small_llama(const Layout& layout) {
  return {model_of("family=llama" + small_sizes), {256, 8, 2}, layout};
}

TEST(Sharding, ATensorParallelLayerHasTwoAllReducesEachWay) {
  for (const char* family : {"family=gpt", "family=llama"}) {
    Job job = small_llama({.tp = 4});
    job.model = model_of(family + small_sizes);
    const Graph layer = build_sharded_modules(job)[layer_module];
    EXPECT_THAT(movements(layer, in_forward), ElementsAre("all_reduce tp", "all_reduce tp"));
    EXPECT_THAT(movements(layer, std::not_fn(in_forward)),
                ElementsAre("all_reduce tp", "all_reduce tp"));
    for (const Op& op : layer.ops) {
      if (!op.is_collective()) continue;
      EXPECT_EQ(collective_size(layer, op), Bytes(2) * 2 * 256 * 512);
    }
  }
}

TEST(Sharding, SequenceParallelismGathersOnceForAllConsumersAndAgainInBackward) {
  const Graph layer =
      build_sharded_modules(small_llama({.tp = 4, .sequence_parallel = true}))[layer_module];
  const std::string gather = "all_gather tp";
  const std::string scatter = "reduce_scatter tp";
  EXPECT_THAT(movements(layer, in_forward), ElementsAre(gather, scatter, gather, scatter));
  // For each branch: its output's gradient, its saved input, and its input's gradient.
  EXPECT_THAT(movements(layer, is_backward),
              ElementsAre(gather, gather, scatter, gather, gather, scatter));
  // The two norms' gains saw only their own tokens.
  EXPECT_THAT(movements(layer, is_once_a_step), ElementsAre("all_reduce tp", "all_reduce tp"));
}

TEST(Sharding, EachSpStyleMovesWhatItShould) {
  const auto layer = [](SpStyle style) {
    return build_sharded_modules(small_llama({.sp = 4, .sp_style = style}))[layer_module];
  };
  // q, k, v and the context.
  const std::vector<std::string> four(4, "all_to_all sp");
  EXPECT_EQ(movements(layer(SpStyle::ulysses), in_forward), four);
  EXPECT_EQ(movements(layer(SpStyle::ulysses), is_backward), four);
  // k and v make three hops. In backward they do again, and so do dk and dv.
  EXPECT_EQ(movements(layer(SpStyle::ring), in_forward),
            std::vector<std::string>(6, "send_recv sp"));
  EXPECT_EQ(movements(layer(SpStyle::ring), is_backward),
            std::vector<std::string>(12, "send_recv sp"));
  EXPECT_THAT(movements(layer(SpStyle::allgather), in_forward), Each("all_gather sp"));
  EXPECT_THAT(
      movements(layer(SpStyle::allgather), is_backward),
      ElementsAre("all_gather sp", "all_gather sp", "reduce_scatter sp", "reduce_scatter sp"));
}

TEST(Sharding, TheLossNeverGathersTheLogits) {
  const Graph head = build_sharded_modules(small_llama({.tp = 4}))[head_module];
  EXPECT_EQ(movements(head, in_forward), std::vector<std::string>(3, "all_reduce tp"));
  for (const Op& op : head.ops) {
    if (!op.is_collective() || op.phase != Phase::forward) continue;
    EXPECT_EQ(collective_size(head, op), Bytes(4) * 2 * 256);
  }
}

Flops flops_of_layer(const Job& job, bool attention_only) {
  const Graph layer = build_sharded_modules(job)[layer_module];
  Flops sum;
  for (const Op& op : layer.ops) {
    if (op.phase > Phase::recompute || (attention_only && !op.has_tag("core_attn"))) continue;
    sum += flops_of(kernel_of(layer, op, {}));
  }
  return sum;
}

TEST(Work, AttentionIsQuadraticAndFlashDoesHalfOfIt) {
  Job job = small_llama({});
  // Two matmuls of 2 b s^2 h, halved by the mask.
  const double causal = 2.0 * 2 * 256 * 256 * 512;
  EXPECT_EQ(flops_of_layer(job, true).count, causal);
  job.framework.attention = AttentionKernel::unfused;
  EXPECT_EQ(flops_of_layer(job, true).count, 2 * causal);
  job.training.seq_len *= 2;
  EXPECT_EQ(flops_of_layer(job, true).count, 8 * causal);
}

TEST(Work, ShardingDividesItAndFullRecomputationRepeatsIt) {
  const double whole = flops_of_layer(small_llama({}), false).count;
  for (const SpStyle style : {SpStyle::ring, SpStyle::ulysses, SpStyle::allgather}) {
    EXPECT_EQ(flops_of_layer(small_llama({.tp = 2, .sp = 4, .sp_style = style}), false).count,
              whole / 8);
  }
  EXPECT_EQ(flops_of_layer(small_llama({.tp = 8}), false).count, whole / 8);  // Above kv_heads.
  Job job = small_llama({});
  job.training.recompute = Recompute::full;
  EXPECT_EQ(flops_of_layer(job, false).count, 2 * whole);
}

}  // namespace
}  // namespace stepcast::test
