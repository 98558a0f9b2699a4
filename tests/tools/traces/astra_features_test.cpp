// Chunks, ns-3's topologies, and what generated traces keep.

#include <fmt/format.h>

#include "support/json_results.h"
#include "support/traces.h"
#include "tools/traces/chakra/from_program.h"

namespace stepcast::test {
namespace {

using testing::HasSubstr;

const std::string ns3_star =
    "5 1 4\n4\n4 0 400Gbps 0.0005ms 0\n4 1 400Gbps 0.0005ms 0\n"
    "4 2 400Gbps 0.0005ms 0\n4 3 100Gbps 0.0005ms 0\n";

TEST(AstraChunks, FollowEachOtherThroughTheDimensions) {
  const Scratch scratch;
  write_traces(
      std::vector(4, std::vector{collective(1, chakra::CommType::reduce_scatter, 1 << 30)}));
  const auto seconds = [](int chunks, int active) {
    const std::string system = fmt::format(
        R"("endpoint-delay": 0, "preferred-dataset-splits": {}, "active-chunks-per-dimension": {})",
        chunks, active);
    return finish_times(replay_on("Switch,Switch", "2,2", "1,1", "0,0", system)).front();
  };
  // Half of the GiB crosses the first dimension, and a quarter the second.
  EXPECT_NEAR(seconds(1, 1), 0.75, 1e-3);
  EXPECT_NEAR(seconds(4, 1), 0.5 + 0.25 / 4, 1e-3);
  // Two at a time share the link, and so reach the second dimension together.
  EXPECT_NEAR(seconds(4, 2), 0.5 + 0.25 / 2, 1e-3);
}

TEST(Ns3Topology, IsACustomFabric) {
  const Scratch scratch;
  write("star.txt", ns3_star);
  write("system.json", R"({"all-gather-implementation": ["ring"]})");
  write_traces(
      std::vector(4, std::vector{collective(1, chakra::CommType::all_gather, 1'000'000'000)}));
  // Three shards of 1 GB cross the link of 12.5 GB/s.
  EXPECT_NEAR(
      finish_times("replay w --network-configuration star.txt --system-configuration system.json")
          .front(),
      0.24, 1e-4);
  write("job.yaml",
        "software: ideal\ncluster: {devices: 4, scale_up: {size: 1}, scale_out: {topology: custom, "
        "links: star.txt, latency: 0 s}}");
  EXPECT_NEAR(
      answer_of("collective job.yaml --kind all_gather --bytes 4GB --algorithm ring")["time_s"]
          .get<double>(),
      0.24, 1e-4);
  for (const auto& [text, message] :
       {std::pair{ns3_star.substr(0, 58), "star.txt:5: the file ends"},
        {"3 1 1\n2\n2 0 fast 1us 0", "star.txt:3: a link's rate is 'fast'"},
        {"3 1 1\n2\n2 7 1Gbps 1us 0", "a whole number up to 2"}}) {
    write("star.txt", text);
    EXPECT_THAT(refusal_of("collective job.yaml --kind all_gather --bytes 4GB"),
                HasSubstr(message));
  }
}

TEST(ZeroBubbleTraces, ReplayAsRunPredicts) {
  for (const char* layout :
       {"pp: 4, schedule: zb-1p", "pp: 4, schedule: zb-2p", "pp: 2, schedule: zb-v",
        "pp: 2, tp: 2, schedule: zb-v", "pp: 2, zero: 3, schedule: zb-1p"}) {
    const Scratch scratch;
    write("job.yaml", small_job + fmt::format("parallel: {{{}}}", layout));
    ASSERT_EQ(stepcast("generate job.yaml --output_dir t --output_name w.%d.et").status, 0);
    EXPECT_DOUBLE_EQ(answer_of("replay t/w --cluster dgx-h100")["step_time_s"],
                     answer_of("run job.yaml")["step_time_s"])
        << layout;
  }
}

// ASTRA-sim's `track-local-mem` stops at a tensor that is written twice, or read before it is
// written.
TEST(TrackedMemory, EveryTensorIsWrittenOnceAndThenReadOnce) {
  const Prediction step = predict(small_job + "parallel: {tp: 2, pp: 2, zero: 3}");
  chakra::StageTrace stage(step.step.program, 0, [](const Kernel&) { return Duration(); });
  std::map<int, std::int64_t> live;
  std::int64_t resident = 0;
  for (const chakra::Node& node : stage.trace().nodes) {
    for (const auto& [number, bytes] : node.freed) resident += live.erase(number) == 1 ? 0 : bytes;
    for (const auto& tensor : node.allocated) EXPECT_TRUE(live.insert(tensor).second);
  }
  EXPECT_EQ(resident, step.step.program.stages[0].resident.total().count());
  EXPECT_THAT(live, testing::IsEmpty());
}

}  // namespace
}  // namespace stepcast::test
