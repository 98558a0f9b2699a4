#include "scenario/lowering_cache.h"

#include <gtest/gtest.h>

#include "scenario/planned_network.h"
#include "support/scratch.h"

namespace stepcast::test {
namespace {

const std::string cached_llama = R"(
model: {base: llama3-8b, layers: 4}
cluster: dgx-h100
training: {seq_len: 1024, global_batch: 4}
)";

TEST(LoweringCache, JobsShareTheirModulesUnlessTheirShapesDiffer) {
  LoweringCache cache;
  const auto lowering_with = [&](const std::string& change) {
    return cache.of(scenario_of(cached_llama, {"parallel.pp=2", change}).job).lowering;
  };
  const auto plain = lowering_with("parallel.schedule=1f1b");
  EXPECT_EQ(lowering_with("parallel.virtual_stages=2"), plain);
  EXPECT_EQ(lowering_with("cluster=dgx-b200"), plain);
  EXPECT_NE(lowering_with("training.micro_batch=2"), plain);
  EXPECT_NE(lowering_with("parallel.schedule=zb-1p"), plain);
}

TEST(LoweringCache, ForgetsTheOldestOnceItHoldsManyOperators) {
  LoweringCache cache;
  Job job = scenario_of(cached_llama, {"parallel.sp=512", "parallel.sp_style=ring"}).job;
  const std::weak_ptr<const Lowering> first = cache.of(job).lowering;
  ASSERT_FALSE(first.expired());
  // Each hop of the ring has at least a send and an attention, forward and backward. So 50 such
  // jobs have over 100,000 operators.
  for (int more = 0; more < 50 && !first.expired(); ++more) {
    job.training.seq_len += 1024;
    cache.of(job);
  }
  EXPECT_TRUE(first.expired());
}

TEST(RecentNetwork, IsSharedOnlyByEqualInterconnects) {
  const auto network_with = [](const std::string& change) {
    return recent_network(scenario_of(cached_llama, {"parallel.dp=4", change}).interconnect);
  };
  const auto plain = network_with("parallel.zero=0");
  EXPECT_EQ(network_with("parallel.zero=3"), plain);
  for (const char* change :
       {"cluster.scale_up.bandwidth=1 GB/s", "cluster.collective_overhead=1 ms",
        "software.algorithms.all_reduce=tree"})
    EXPECT_NE(network_with(change), plain) << change;
}

}  // namespace
}  // namespace stepcast::test
