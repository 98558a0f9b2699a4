#include "scenario/config/schema.h"
#include "support/json_results.h"

namespace stepcast::test {
namespace {

using testing::HasSubstr;

TEST(KeyUses, ComeFromTheDeclarations) {
  const auto uses = [](const char* key) {
    const KeyUses of = uses_of(key);
    return std::array{of.profile, of.model, of.replay};
  };
  EXPECT_THAT(uses("cluster.scale_out.bandwidth"), testing::ElementsAre(true, true, true));
  EXPECT_THAT(uses("cluster.device.base"), testing::ElementsAre(true, true, true));
  EXPECT_THAT(uses("parallel.schedule"), testing::ElementsAre(true, true, false));
  EXPECT_THAT(uses("software.launch_cost"), testing::ElementsAre(false, true, true));
  EXPECT_THAT(uses("model.base"), testing::ElementsAre(false, true, false));
  EXPECT_THAT(uses("training.tokens"), testing::Each(false));
  EXPECT_THAT(uses("software.a_new_key"), testing::Each(false));
}

TEST(KeyUses, AReplayIgnoresNoKeySilently) {
  const Scratch scratch;
  write("job.yaml", small_job);
  answer_of("generate job.yaml --output_dir t --output_name w");
  const std::string replay = "replay t/w --cluster dgx-h100";
  EXPECT_EQ(stepcast(replay, {"--set", "software={launch_cost: 1 us}"}).err, "");
  EXPECT_THAT(refusal_of(replay, {"--set", "software={fusion: false}"}),
              HasSubstr("software.fusion can't change a trace"));
  EXPECT_EQ(stepcast(replay + " --set cluster.price_per_device_hour=2").err,
            "warning: a replay doesn't use cluster.price_per_device_hour.\n");
}

}  // namespace
}  // namespace stepcast::test
