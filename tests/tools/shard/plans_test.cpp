// `shard CONFIG`, and the commands that use its plans.

#include "support/property.h"
#include "support/small_sheets.h"
#include "tools/shard/shard.h"

namespace stepcast::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

const std::string two_by_two = "shard job.yaml --set cluster.devices=4 --set parallel.tp=2 ";
const std::string planned = " job.yaml --set cluster.devices=4 --set parallel.plan=plan.json";

class Plans : public testing::Test {
 protected:
  Plans() { write("job.yaml", small_job); }

 private:
  Scratch scratch_;
};

double against_baseline(const std::string& changes, bool tries_hand_written) {
  const sharding::ShardResult result = sharding::find_plan(
      load_settings("job.yaml", split(changes, " ")), {.tries_hand_written = tries_hand_written});
  EXPECT_TRUE(result.best().fits && result.baseline->fits) << changes;
  return in_seconds(result.best().time) / in_seconds(result.baseline->time);
}

TEST_F(Plans, TheSolverAloneIsWithinAPercentOfTheBestHandWrittenLayout) {
  for (const char* changes :
       {"", "training.seq_len=32768 training.global_batch=2",
        "cluster.devices=16 model.layers=32 parallel.sp=1",
        "model.base=gpt3-175b training.recompute=selective",
        "model.base=gpt3-175b cluster.base=dgx-a100 software=megatron-2022",
        "software=fsdp parallel.pp=1", "cluster.devices=4 parallel.tp=4 training.offload=optimizer",
        "parallel.tp=4 software=ideal cluster.scale_up.size=2 training.offload=activations"})
    EXPECT_LE(against_baseline(changes, false), 1.01) << changes;
}

TEST_F(Plans, OnAnyMeshThePlanIsWithinAPercentOfIt) {
  for_all([] {
    const auto any = [](const std::string& key, const std::vector<std::string>& values) {
      return " " + key + "=" + draw_from(values);
    };
    std::string changes = "model.hidden=2048 model.ffn_hidden=8192 model.heads=16";
    changes += any("model.base", {"llama3-8b", "gpt3-175b"});
    changes += any("software", {"megatron", "megatron-2022", "fsdp", "nanotron", "ideal"});
    changes += any("training.seq_len", {"512", "4096"});
    changes += any("training.recompute", {"none", "selective", "full"});
    changes += any("training.offload", {"none", "none", "optimizer", "activations"});
    changes += any("parallel.zero", {"0", "1", "2", "3"});
    changes += any("parallel.pp", {"1", "2"});
    changes += any("parallel.tp", {"1", "2", "4"});
    changes += changes.ends_with("4") ? " parallel.sp=1" : any("parallel.sp", {"1", "2"});
    RC_LOG() << changes;
    RC_ASSERT(against_baseline(changes, true) <= 1.01);
  });
}

TEST_F(Plans, TheBaselineIsTheBestOfASweepOverTheDegrees) {
  write("sweep.yaml", small_job + R"(sweep:
  parallel.tp: [1, 2, 4]
  parallel.pp: [1, 2, 4]
  parallel.sp: [1, 2, 4]
  parallel.sp_style: [ring, ulysses, allgather]
  parallel.sequence_parallel: [true, false]
)");
  double best = HUGE_VAL;
  const json sweep = answer_of("sweep sweep.yaml --set cluster.devices=4");
  for (const json& row : sweep.at("results"))
    best = row.at("status") == "ok" ? std::min(best, row.at("step_time_s").get<double>()) : best;
  EXPECT_EQ(answer_of("shard job.yaml --set cluster.devices=4").at("baseline_step_time_s"), best);
}

TEST_F(Plans, RunGenerateAndVerifyUseAStoredPlan) {
  const json found = answer_of(two_by_two + "--set parallel.dp=2 --output plan.json --out best");
  EXPECT_EQ(found.at("tp"), 2);
  answer_of("run best/config.yaml --out best");
  std::filesystem::rename("best", "moved");
  for (const std::string& config : {planned, std::string(" moved/config.yaml")}) {
    const json rerun = answer_of("run" + config);
    for (const char* field : {"step_time_s", "peak_memory_gib", "dp", "tp", "collectives"})
      EXPECT_EQ(rerun.at(field), found.at(field)) << field;
  }
  EXPECT_EQ(answer_of("run --no-fold --no-reuse" + planned).at("step_time_s"),
            found.at("step_time_s"));
  EXPECT_LT(answer_of("verify" + planned).at("max_error"), 1e-9);
  EXPECT_EQ(answer_of("generate --output_dir traces --output_name w.%d.et" + planned).at("devices"),
            4);
  EXPECT_EQ(answer_of("replay traces/w --cluster dgx-h100").at("collectives").size(),
            found.at("collectives").size());
}

TEST_F(Plans, APlanForAnotherGraphOrClusterIsRefused) {
  answer_of(two_by_two + "--output plan.json");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"model.hidden=2048", "is for another graph"},
      {"model.layers=8", "is for another graph"},
      {"training.seq_len=1024", "is for another graph"},
      {"cluster.devices=8", "is for another cluster: there cluster.devices is 4, and here 8"},
      {"cluster.base=dgx-a100", "is for another cluster"},
      {"cluster.scale_up.bandwidth=1GB/s", "is for another cluster"},
      {"parallel.tp=4", "is for another layout: there parallel.tp is 2, and here 4"}};
  for (const auto& [change, cause] : cases) {
    for (const char* command : {"run", "verify", "generate --output_dir t --output_name %d.et"})
      EXPECT_THAT(refusal_of(command + planned, {"--set", change}), HasSubstr(cause)) << change;
  }
  EXPECT_THAT(refusal_of("search" + planned), HasSubstr("can't use a sharding plan"));
  EXPECT_THAT(refusal_of("run --emit megatron" + planned), HasSubstr("plan"));
}

TEST_F(Plans, AnEditedPlanIsChecked) {
  answer_of(two_by_two + "--set parallel.dp=2 --output plan.json");
  const json plan = json::parse(read("plan.json"));
  const auto refusal = [&](const std::string& place, const json& value) {
    json edited = plan;
    edited[json::json_pointer(place)] = value;
    write("plan.json", edited.dump());
    return refusal_of("run" + planned);
  };
  EXPECT_THAT(refusal("/version", 2), HasSubstr("its version is 2"));
  EXPECT_THAT(refusal("/blocks/layer/0/strategy", "RRS0 = RRS0, S0"),
              HasSubstr("the strategy of norm1 in the layer is 'RRS0 = RRS0, S0', but"));
  EXPECT_THAT(refusal("/blocks/layer/1/strategy", "S0RRR = RRR x RRR"),
              HasSubstr("Those splits give S0RRR = S0RR x RRR"));
  EXPECT_THAT(refusal("/blocks/layer/0/operator", "norm"), HasSubstr("must be norm1"));
  EXPECT_THAT(refusal("/boundary", "RRR+P0"), HasSubstr("can't pass between blocks"));
  EXPECT_THAT(refusal("/boundery", "RRR"), HasSubstr("Did you mean boundary?"));
  EXPECT_THAT(refusal("/blocks/layers", plan["blocks"]["layer"]), HasSubstr("no block 'layers'"));
  const json route{{"tensor", "bf16 [batch, seq, hidden]"}, {"steps", "RRS0 -> RRR"}};
  EXPECT_THAT(refusal("/reshardings", json::array({route, route})), HasSubstr("two reshardings"));
  EXPECT_THAT(
      refusal("/reshardings/-", {{"tensor", "bf16 [batch, seq, hiden]"}, {"steps", "RRS0 -> RRR"}}),
      HasSubstr("Did you mean 'bf16 [batch, seq, hidden]'?"));
}

// The file is as format version 1 was first written. Never write it again.
TEST_F(Plans, AVersion1FileStillOpens) {
  const std::string config = STEPCAST_SOURCE_DIR "/tests/fixtures/plan-v1/config.yaml";
  EXPECT_EQ(answer_of("run", {config}).at("tp"), 2);
  EXPECT_TRUE(answer_of("verify", {config}).at("passed"));
}

TEST_F(Plans, WhenNoneFitsTheSmallestSaysWhatItNeeds) {
  const std::string tight =
      two_by_two + "--set training.memory_margin=0 --set cluster.device.memory=";
  const json none = answer_of(tight + "4GiB");
  EXPECT_EQ(none.at("status"), "out_of_memory");
  EXPECT_THAT(stepcast(tight + "4GiB").out, HasSubstr("No plan fits. The smallest found needs"));
  const double needed = none.at("memory_needed_gib");
  // Four devices share 18 bytes for each parameter.
  EXPECT_GT(needed, none.at("parameters").get<double>() * 18 / 4 / (1 << 30));
  EXPECT_EQ(answer_of(tight + std::to_string(needed + 0.01) + "GiB").at("status"), "ok");
}

TEST_F(Plans, ATimeLimitGivesThePlanSoFarAndItsGap) {
  const json whole = answer_of("shard job.yaml --jobs 1");
  EXPECT_LE(whole.at("gap"), 0.002);
  EXPECT_EQ(answer_of("shard job.yaml --jobs 3"), whole);
  const json early = answer_of("shard job.yaml --time-limit 0");
  EXPECT_TRUE(early.at("timed_out") && early.at("fits"));
  EXPECT_GT(early.at("gap"), 0.002);
  EXPECT_GE(early.at("step_time_s"), whole.at("step_time_s"));
}

TEST_F(Plans, ExpertsAndSheetsHavePlansToo) {
  const std::string experts = " --set model.base=mixtral-8x7b --set model.layers=2";
  const json found = answer_of(two_by_two + "--output plan.json" + experts);
  EXPECT_LE(found.at("step_time_s"), 1.01 * found.at("baseline_step_time_s").get<double>());
  EXPECT_TRUE(answer_of("verify" + planned + experts).at("passed"));

  write_sheet_job();
  const std::string sizes = " --set model.hidden=4096 --set model.ffn_hidden=16384";
  const json sheets = answer_of(two_by_two + "--output plan.json" + sizes);
  EXPECT_LE(sheets.at("step_time_s"), 1.01 * sheets.at("baseline_step_time_s").get<double>());
  EXPECT_EQ(answer_of("run" + planned + sizes).at("step_time_s"), sheets.at("step_time_s"));
}

TEST_F(Plans, DotShowsEachDeviceOrAllInOne) {
  answer_of(two_by_two + "--set parallel.pp=2 --output plan.json --dot d%d.dot");
  EXPECT_THAT(read("d1.dot"), HasSubstr("device 1: embedding"));
  EXPECT_THAT(read("d1.dot"), Not(HasSubstr("head\"")));
  EXPECT_THAT(read("d3.dot"), HasSubstr("device 3: layer x 2"));
  EXPECT_THAT(read("d3.dot"), HasSubstr("devices 2, 3"));
  EXPECT_THAT(read("d3.dot"), HasSubstr("(part 1)"));
  EXPECT_EQ(stepcast("graph --device 3" + planned).out, read("d3.dot"));
  const std::string all = stepcast("graph --device all" + planned).out;
  EXPECT_THAT(all, HasSubstr("device 0: embedding"));
  EXPECT_THAT(all, HasSubstr("device 3: head"));
  EXPECT_THAT(refusal_of("graph --device 4" + planned), HasSubstr("--device is '4'"));
}

TEST_F(Plans, NoOtherFileIsLost) {
  EXPECT_THAT(refusal_of(two_by_two + "--output job.yaml"), HasSubstr("would be lost"));
  EXPECT_EQ(read("job.yaml"), small_job);
}

}  // namespace
}  // namespace stepcast::test
