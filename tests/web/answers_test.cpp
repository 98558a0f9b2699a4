// The page's questions, without a server. tests/python/ has those of the server and the page.

#include "web/answers.h"

#include "api/commands.h"
#include "core/files.h"
#include "core/parallel.h"
#include "core/work_context.h"
#include "scenario/analysis/legal_values.h"
#include "scenario/config/presets.h"
#include "support/json_results.h"

namespace stepcast::test {
namespace {

using testing::ElementsAre;

web::Json asked(const char* question, const web::Json& request) {
  const auto through_table = [](const std::string& name, const Arguments& arguments) {
    return call_command(find_command(name), arguments);
  };
  return web::answer(*web::find_question(question), through_table, request.dump());
}

TEST(PageKeys, EveryModelSpeltOutInAFileKeepsItsMeaning) {
  const Scratch scratch;
  for (const std::string& model : preset_names("models")) {
    write("model.yaml", std::string(find_preset("models", model)->text));
    write("job.yaml", "model: model.yaml\ncluster: dgx-h100");
    const web::Json keys = web::job_of_config({"job.yaml"}).keys;
    const std::string expected = load_settings("job.yaml").to_yaml();
    EXPECT_EQ(web::settings_of(keys).to_yaml(), expected) << model;
    EXPECT_EQ(load_settings("job", {}, web::config_text(keys)).to_yaml(), expected) << model;
  }
}

TEST(PageKeys, APurchaseComesBackWhole) {
  const web::Json keys = web::job_of_config({"moe-purchase"}).keys;
  const Study study("job", {}, web::config_text(keys));
  EXPECT_EQ(study.compare().size(), 3);
  EXPECT_EQ(study.jobs().at(1).name, "long context");
}

TEST(PageAnswers, AnErrorGoesToTheFieldThatCanMendIt) {
  web::Json keys = asked("paste", {{"text", small_job}})["keys"];
  keys["parallel.tp"] = "4";
  keys["cluster.devices"] = "10";
  const web::Json error = asked("run", {{"keys", keys}, {"edited", "cluster.devices"}})["error"];
  EXPECT_EQ(error["key"], "cluster.devices");
  // 12 devices give a dp of 3, which doesn't divide the batch of 16.
  EXPECT_EQ(error["legal"], web::Json({"8", "16"}));
}

TEST(LegalValues, AreFoundFarAway) {
  // The replicas of 32 devices must divide a batch of 512.
  EXPECT_THAT(
      legal_values(load_settings("llama3-70b", {"cluster.devices=3000"}), "cluster.devices"),
      ElementsAre("2048", "4096"));
  EXPECT_THAT(
      legal_values(load_settings("llama3-70b", {"training.precision=fp4"}), "training.precision"),
      testing::AllOf(testing::Contains("fp8"), testing::Not(testing::Contains("fp4"))));
}

TEST(WorkContext, ReachesEveryThreadOfALoop) {
  const Scratch scratch;
  write("there", "");
  std::atomic<int> seen = 0;
  const auto look = [&] {
    for_each_index(2000, [&](int) { seen += path_exists("there") ? 1 : 0; });
  };
  {
    const ScopedContext without_files({.may_use_files = false});
    look();
    EXPECT_THROW(OutputFiles().add("new", [](std::ostream&) {}), InputError);
  }
  EXPECT_EQ(seen, 0);
  look();
  EXPECT_EQ(seen, 2000);
}

TEST(PageAnswers, AnEntrysOwnKeysBeatTheJobs) {
  const Scratch scratch;
  const std::string job = small_job +
                          "training.precision: bf16\ntraining.tokens: 1B\n"
                          "compare: [{name: a, devices: [2, 4], set: {training.precision: fp8}}]";
  write("job.yaml", job);
  const web::Json answer = asked("compare", {{"keys", asked("paste", {{"text", job}})["keys"]}});
  EXPECT_EQ(answer["csv"], stepcast("compare job.yaml --format csv").out);
  EXPECT_EQ(answer["result"]["results"][0]["devices"], 4);
  EXPECT_EQ(answer["result"]["results"][0]["precision"], "fp8");
}

}  // namespace
}  // namespace stepcast::test
