#include <gmock/gmock.h>

#include "support/json_results.h"
#include "support/printers.h"
#include "tools/search/bounds/state_bound.h"

namespace stepcast::test {
namespace {

TEST(Sgd, UpdatesWithMomentum) {
  // v = 0.9 x 1 + 3 = 3.9, and w = 2 - 0.1 x 3.9.
  std::vector<double> weight{2};
  std::vector<double> momentum{1};
  find_optimizer("sgd")->step({3}, weight, {&momentum});
  EXPECT_DOUBLE_EQ(momentum[0], 3.9);
  EXPECT_DOUBLE_EQ(weight[0], 1.61);
}

TEST(Sgd, KeepsAMasterWeightAndOneMomentumAndSearchKnowsIt) {
  constexpr std::int64_t parameters = 8'030'261'248;
  const Scenario scenario = scenario_of(R"(model: llama3-8b
cluster: {base: dgx-h100, devices: 8}
training: {seq_len: 128, global_batch: 8, optimizer: sgd}
parallel: {zero: 1})");
  const MemoryUse resident = simulate(scenario).step.program.stages[0].resident;
  EXPECT_EQ(resident[MemoryKind::optimizer], Bytes((4 + 4) * parameters / 8));
  // With the bf16 weight and the fp32 gradient, which ZeRO 1 doesn't shard.
  EXPECT_EQ(resident.total(), Bytes((2 + 4 + 1) * parameters));
  EXPECT_EQ(StateBound().of(scenario.job), resident.total());
}

TEST(Sgd, IsEmittedImportedAndVerified) {
  const Scratch scratch;
  write("job.yaml", small_job);
  const std::string job = " job.yaml --set training.optimizer=sgd";
  write("launch.sh", stepcast("run" + job + " --emit megatron").out);
  EXPECT_THAT(read("launch.sh"), testing::HasSubstr("--optimizer sgd"));
  const Exit imported = stepcast("import launch.sh --set cluster=dgx-h100");
  EXPECT_EQ(imported.err, "");
  EXPECT_EQ(scenario_of(imported.out).job.training.optimizer, "sgd");
  EXPECT_LT(answer_of("verify" + job)["max_error"], 1e-9);

  std::string plain = read("launch.sh");
  write("launch.sh", plain.insert(plain.find("--optimizer"), "--sgd-momentum 0 "));
  EXPECT_THAT(stepcast("import launch.sh").err,
              testing::HasSubstr("not modelled: --sgd-momentum 0"));
}

}  // namespace
}  // namespace stepcast::test
