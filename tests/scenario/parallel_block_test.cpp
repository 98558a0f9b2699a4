#include "support/json_results.h"
#include "support/property.h"
#include "support/random_job.h"
#include "workload/program/module_stages.h"
#include "workload/verify/verify.h"

namespace stepcast::test {
namespace {

const std::string parallel_block = "model.parallel_block=true";

TEST(ParallelBlock, HasOneNormFewerAndTheSameMatmuls) {
  // Four layers of Llama 3 8B, whose 8 key heads are 1,024 wide in all.
  constexpr double h = 4096;
  constexpr double layer = h * (h + 1024 + 1024 + h) + 3 * h * 14336;
  constexpr double table = 128256 * h;
  const ModelTotals totals = predict(small_job, {parallel_block}).totals;
  EXPECT_EQ(totals.parameters, 4 * (layer + h) + 2 * table + h);
  // A token attends to half of 2,048 keys, each with a score and a value of h multiply-adds.
  EXPECT_DOUBLE_EQ(totals.step_flops.count,
                   3 * 2 * (4 * (layer + 1024 * 2 * h) + table) * 16 * 2048);
}

TEST(ParallelBlock, HalvesTheCollectivesOfTensorParallelism) {
  const auto collectives = [](std::vector<std::string> overrides, Phase phase) {
    overrides.insert(overrides.end(), {"parallel.tp=8", "parallel.sequence_parallel=false"});
    const Modules modules = build_sharded_modules(scenario_of(small_job, overrides).job);
    return std::ranges::count_if(modules[modules.base_at(1)].ops, [&](const Op& op) {
      return op.is_collective() && op.phase == phase;
    });
  };
  for (const Phase phase : {Phase::forward, Phase::input_gradient}) {
    EXPECT_EQ(collectives({}, phase), 2);
    EXPECT_EQ(collectives({parallel_block}, phase), 1);
  }
}

TEST(ParallelBlock, IsNotEmittedAsAnOrdinaryLayer) {
  EXPECT_THAT(refusal_of("run llama3-8b --emit megatron --set " + parallel_block),
              testing::HasSubstr("model.parallel_block is true"));
}

TEST(ParallelBlockProperty, AnyLayoutMatchesTheUnshardedModel) {
  for_all([] {
    Job job = draw_job(8);
    for (LayerSpec& spec : job.model.specs) spec.set("parallel_block", 1);
    RC_LOG() << describe(job);
    RC_ASSERT(verify(job, 0).passed());
  });
}

}  // namespace
}  // namespace stepcast::test
