#include "scenario/key_uses.h"

#include "scenario/config/schema.h"
#include "support/json_results.h"

namespace stepcast::test {
namespace {

using testing::HasSubstr;

TEST(KeyUses, AreDeclaredForEveryKey) {
  for (const Key& key : config_keys())
    EXPECT_TRUE(declared_uses(key.name)) << "Add " << key.name << " to scenario/key_uses.cpp.";
  EXPECT_FALSE(declared_uses("software.a_new_key"));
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
