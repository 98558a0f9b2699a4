#include <fmt/format.h>

#include "core/csv_table.h"
#include "results/studies/journal.h"
#include "scenario/config/combinations.h"
#include "support/json_results.h"
#include "tools/sweep/sweep.h"

namespace stepcast::test {
namespace {

using Json = nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

const std::string six_rows =
    small_job + "sweep:\n  parallel.tp: [3, 1, 2]\n  cluster.device.memory: [1 GiB, 80 GiB]\n";

TEST(Sweep, HasEveryCombinationWithItsReason) {
  const Scratch scratch;
  write("job.yaml", six_rows);
  const Json answer = answer_of("sweep job.yaml");
  EXPECT_THAT(column_of<int>(answer, "parallel.tp"), ElementsAre(3, 3, 1, 1, 2, 2));
  EXPECT_THAT(column_of<std::string>(answer, "status"),
              ElementsAre("invalid", "invalid", "out_of_memory", "ok", "out_of_memory", "ok"));
  EXPECT_THAT(answer["results"][0]["reason"],
              StartsWith("parallel.tp is 3, which does not divide"));
  EXPECT_THAT(answer["results"][2]["reason"], HasSubstr("the device has 1.00 GiB"));

  Json alone = answer_of("run job.yaml --set parallel.tp=2 --set cluster.device.memory=80GiB");
  alone.erase("stages");
  alone.erase("collectives");
  alone.update({{"parallel.tp", 2}, {"cluster.device.memory", "80 GiB"}});
  EXPECT_EQ(answer["results"][5], alone);

  const CsvTable csv(stepcast("sweep job.yaml --format csv").out, "csv", {"status"});
  ASSERT_EQ(csv.rows().size(), 6U);
  EXPECT_EQ(csv.rows()[0].text("step_time_s"), "");
  EXPECT_EQ(csv.rows()[0].text("fits"), "false");
  EXPECT_EQ(csv.rows()[5].number("step_time_s"), alone["step_time_s"]);
  EXPECT_THAT(scratch.files(), ElementsAre("job.yaml"));
}

TEST(Sweep, RowsThatShareTheirModulesAreWhatEachGivesAlone) {
  const Scratch scratch;
  write("job.yaml", R"(
model: {base: gpt3-175b, layers: 4}
cluster: {base: dgx-h100, devices: 4}
training: {seq_len: 512, global_batch: 8, recompute: full}
parallel: {pp: 2}
sweep:
  parallel: [{schedule: 1f1b}, {schedule: gpipe}, {virtual_stages: 2}, {schedule: zb-v},
             {schedule: zb-1p}, {stage_split: [3, 1]}, {tp: 2}]
  training.recompute_layers: [1, 2]
  software.pp_overlap: [true, false]
  software.dp_overlap: [true, false]
)");
  const Json rows = answer_of("sweep job.yaml")["results"];
  const Study study("job.yaml", {});
  const SweepGrid grid(study.sweep());
  ASSERT_EQ(rows.size(), 56U);
  for (int index = 0; index < grid.rows(); ++index) {
    std::vector<std::string> overrides;
    for (const Choice* choice : grid.row(index)) {
      for (const auto& [key, setting] : choice->values)
        overrides.push_back(key + "=" + setting.text);
    }
    const Prediction alone = simulate(read_scenario(load_settings("job.yaml", overrides)));
    EXPECT_EQ(rows[index]["step_time_s"], alone.step_seconds) << index;
    EXPECT_EQ(rows[index]["mfu"], alone.mfu) << index;
  }
}

// By default a GPT learns one position for each token of a sequence.
TEST(Sweep, TheModelsDefaultsFollowEachRow) {
  const Scratch scratch;
  write("job.yaml", R"(
model: {family: gpt, layers: 1, hidden: 256, heads: 4, vocab: 1024}
cluster: {base: dgx-h100, devices: 1}
training: {seq_len: 512, global_batch: 1}
sweep: {training.seq_len: [128, 1024]}
)");
  const std::vector<int> parameters = column_of<int>(answer_of("sweep job.yaml"), "parameters");
  EXPECT_EQ(parameters.at(1) - parameters.at(0), (1024 - 128) * 256);
}

TEST(Sweep, TakesSectionsMappingsAndOverrides) {
  const Scratch scratch;
  write("configs/fast.yaml", "base: dgx-b200");
  write("configs/job.yaml", small_job + R"(sweep:
  cluster.device.memory: 70 GiB
  cluster: [dgx-a100, fast.yaml]
  parallel: [{tp: 2}, {pp: 2, cp: 2}]
  training: {micro_batch: [1, 2]})");
  const Json answer = answer_of("sweep configs/job.yaml --set training.micro_batch=2");
  EXPECT_THAT(column_of<std::string>(answer, "cluster"),
              ElementsAre("dgx-a100", "dgx-a100", "fast.yaml", "fast.yaml"));
  EXPECT_THAT(column_of<int>(answer, "dp"), ElementsAre(4, 2, 4, 2));
  EXPECT_THAT(column_of<int>(answer, "micro_batch"), testing::Each(2));
  EXPECT_THAT(column_of<double>(answer, "device_memory_gib"), testing::Each(70));
  EXPECT_EQ(answer["results"][1]["parallel"], "pp: 2, sp: 2");
  EXPECT_LT(answer["results"][2]["step_time_s"], answer["results"][0]["step_time_s"]);
}

TEST(Sweep, ResumesFromAJournalCutAnywhere) {
  const Scratch scratch;
  write("job.yaml", six_rows);
  ASSERT_EQ(stepcast("sweep job.yaml --out whole").status, 0);
  const std::string journal = read("whole/sweep.journal");
  for (std::size_t cut = 0; cut < journal.size(); cut += cut < 60 ? 20 : 397) {
    const std::string folder = fmt::format("cut{}", cut);
    write(folder + "/sweep.journal", journal.substr(0, cut));
    const Exit exit =
        stepcast(fmt::format("sweep ./job.yaml --jobs {} --out {}", 1 + cut % 3, folder));
    ASSERT_EQ(exit.status, 0) << exit.err;
    EXPECT_EQ(read(folder + "/results.csv"), read("whole/results.csv")) << cut;
    EXPECT_EQ(std::ranges::count(read(folder + "/sweep.journal"), '\n'), 7) << cut;
  }
}

TEST(Sweep, NeverOverwritesSilently) {
  const Scratch scratch;
  write("net.yaml", "base: dgx-h100");
  write("job.yaml", six_rows);
  const std::string sweep = "sweep job.yaml --set cluster=net.yaml --out results";
  ASSERT_EQ(stepcast(sweep).status, 0);
  const std::string csv = read("results/results.csv");
  EXPECT_THAT(stepcast(sweep).err, HasSubstr("6 of 6 rows are in results already"));

  EXPECT_THAT(refusal_of(sweep + " --set model.layers=2"), HasSubstr("another config"));
  EXPECT_THAT(refusal_of("run job.yaml --out results"), HasSubstr("would be lost"));
  EXPECT_THAT(refusal_of("search job.yaml --out results"), HasSubstr("would be lost"));
  write("net.yaml", "base: dgx-a100");
  EXPECT_THAT(refusal_of(sweep), HasSubstr("another config"));
  EXPECT_EQ(read("results/results.csv"), csv);
  write("net.yaml", "base: dgx-h100");

  write("results/results.csv", csv + "my note\n");
  EXPECT_THAT(refusal_of(sweep), HasSubstr("has been changed"));
  EXPECT_EQ(stepcast(sweep + " --overwrite").status, 0);
  EXPECT_EQ(read("results/results.csv"), csv);

  write("mine/results.csv", "my,own\n");
  EXPECT_THAT(refusal_of("sweep job.yaml --out mine"), HasSubstr("earlier results"));
  EXPECT_FALSE(std::filesystem::exists("mine/sweep.journal"));
  write("own/config.yaml", six_rows);
  EXPECT_THAT(refusal_of("sweep own/config.yaml --out own --overwrite"),
              HasSubstr("would be lost"));
}

TEST(Sweep, KeepsWhatItOverwritesUntilTheEndAndStillResumes) {
  const Scratch scratch;
  write("job.yaml", six_rows);
  write("results/results.csv", "earlier\n");
  const SweepOptions stopping{
      .folder = "results", .overwrite = true, .jobs = 1, .progress = [](int done, int) {
        if (done == 2) throw std::runtime_error("stopped");
      }};
  EXPECT_THROW(run_sweep([] { return Study("job.yaml", {}); }, stopping), std::runtime_error);
  EXPECT_EQ(read("results/results.csv"), "earlier\n");

  write("results/results.csv", "edited\n");
  EXPECT_THAT(refusal_of("sweep job.yaml --out results"), HasSubstr("has been changed"));
  write("results/results.csv", "earlier\n");
  EXPECT_THAT(stepcast("sweep job.yaml --out results").err, HasSubstr("resuming"));
  EXPECT_EQ(read("results/results.csv"), stepcast("sweep job.yaml --format csv").out);
}

TEST(Sweep, DoesNotMixRowsOfTwoVersionsOrTwoProcesses) {
  const Scratch scratch;
  write("job.yaml", six_rows);
  ASSERT_EQ(stepcast("sweep job.yaml --out new").status, 0);
  std::string journal = read("new/sweep.journal");
  write("old/sweep.journal", journal.insert(journal.find("\"mfu\":") + 6, "-"));
  EXPECT_THAT(refusal_of("sweep job.yaml --out old"), HasSubstr("does not reproduce"));
  const Journal in_use("new/sweep.journal", "sweep");
  EXPECT_THAT(refusal_of("sweep job.yaml --out new --overwrite"), HasSubstr("another sweep"));
}

TEST(Sweep, KeepsNamesAsText) {
  const Scratch scratch;
  write("job.yaml", small_job + R"(sweep: {model.name: ['=1+1', '@a, "b"', "two\nlines"]})");
  const std::string csv = stepcast("sweep job.yaml --format csv").out;
  EXPECT_THAT(csv, HasSubstr("\n'=1+1,"));
  EXPECT_THAT(csv, HasSubstr("\n\"'@a, \"\"b\"\"\","));
  EXPECT_THAT(column_of<std::string>(answer_of("sweep job.yaml --out results"), "model.name"),
              ElementsAre("=1+1", "@a, \"b\"", "two\nlines"));
}

TEST(Sweep, RefusesBadListsAtTheirPlace) {
  const Scratch scratch;
  std::string huge = "sweep:\n";
  for (const char* key : {"layers", "hidden", "heads", "vocab", "kv_heads", "ffn_hidden"})
    huge += fmt::format("  model.{}: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]\n", key);
  const std::vector<std::pair<std::string, std::string>> cases{
      {huge, "1,000,000 combinations (10 x 10 x 10 x 10 x 10 x 10), and the limit is 100,000"},
      {"", "nothing under `sweep:`"},
      {"sweep: [1, 2]", "job.yaml:4: give each key a list"},
      {"sweep:\n  parallel.tp: 2,4", "job.yaml:5: parallel.tp is '2,4'. Put a list in brackets"},
      {"sweep:\n  tp: [1]", "job.yaml:5: tp is not a known key. Did you mean parallel.tp?"},
      {"sweep:\n  parallel.tp: []", "job.yaml:5: parallel.tp has no values"},
      {"sweep:\n  parallel.tp:\n  - 1\n  - two", "job.yaml:7: parallel.tp is 'two'"},
      {"sweep:\n  cluster.scale_out.bandwidth: [400]", "has no unit"},
      {"sweep:\n  parallel.sp: [1]\n  parallel.cp: [2]", "listed here, and at job.yaml:5"}};
  for (const auto& [lists, message] : cases) {
    write("job.yaml", small_job + lists);
    EXPECT_THAT(refusal_of("sweep job.yaml --out results"), HasSubstr(message));
  }
  write("job.yaml", six_rows);
  EXPECT_THAT(refusal_of("sweep job.yaml --out results --plot a.gif"), HasSubstr(".svg, .png"));
  EXPECT_THAT(scratch.files(), ElementsAre("job.yaml"));
}

}  // namespace
}  // namespace stepcast::test
