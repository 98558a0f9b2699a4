// Plans, profiles and results that were stored before the graph or the keys changed.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/scratch.h"
#include "workload/plan/plan.h"

namespace stepcast::test {
namespace {

const std::filesystem::path stored = STEPCAST_SOURCE_DIR "/tests/fixtures";

// Both name an H100's nominal memory, and apply the gates to the experts' output.
TEST(StoredPlans, ThoseWithExpertsKeepTheirSplitsAndStillVerify) {
  for (const char* folder : {"plan-v1-experts", "plan-v1-fp8-experts"}) {
    const std::filesystem::path config = stored / folder / "config.yaml";
    const Exit verified = stepcast("verify", {config});
    EXPECT_EQ(verified.status, 0) << verified.out << verified.err;

    const auto plan = read_scenario(load_settings(config)).job.layout.plan;
    const auto file = nlohmann::json::parse(read(stored / folder / "plan.json"));
    for (const auto& op : file["blocks"]["expert-layer"]) {
      const std::string name = op["operator"];
      if (name == "experts.down.biased" || name == "experts.gated.cast") continue;
      EXPECT_THAT(plan->blocks.at("expert-layer"),
                  testing::Contains(PlannedOp{name, op["strategy"]}));
    }
  }
}

TEST(StoredResults, AreDrawnAndReportedThoughThePredictionHasMoved) {
  const Scratch scratch;
  std::filesystem::copy(stored / "results-v1-experts", "old");
  for (const char* command : {"plot old --output step.svg", "report old"}) {
    const Exit done = stepcast(command);
    EXPECT_EQ(done.status, 0) << done.err;
    EXPECT_THAT(done.err, testing::HasSubstr("The stored results differ"));
  }
  EXPECT_THAT(read("old/report.html"),
              testing::AllOf(testing::HasSubstr("The stored results differ"),
                             testing::HasSubstr("Memory of the fullest device")));
  write("old/config.yaml", read("old/config.yaml") + "# edited\n");
  EXPECT_THAT(stepcast("plot old --output step.svg").err, testing::HasSubstr("which no row"));

  stepcast("run old/config.yaml --out new");
  EXPECT_EQ(stepcast("plot new --output step.svg").err, "");
}

TEST(StoredProfiles, TakeNewerKeysFromThePresetOfTheirName) {
  const auto framework = [](const std::string& name) {
    return read_scenario(
               load_settings(stored / "results-v1/config.yaml", {"software.name=" + name}))
        .job.framework;
  };
  EXPECT_FALSE(framework("ideal").clips_gradients);
  EXPECT_TRUE(framework("nanotron").clips_gradients);
  EXPECT_EQ(framework("nanotron").bucketing, Bucketing::by_layer);
  EXPECT_EQ(framework("megatron-deepspeed").bucketing, Bucketing::by_size);
  EXPECT_EQ(framework("our own").bucketing, Bucketing::by_size);
}

}  // namespace
}  // namespace stepcast::test
