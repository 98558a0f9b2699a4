// Every form of an answer has every entry, the keys that were held fixed, and each row's caveats.

#include "results/plots/image.h"
#include "results/plots/plot.h"
#include "support/json_results.h"

namespace stepcast::test {
namespace {

using Json = nlohmann::json;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string five_entries = R"(model: {base: llama3-8b, layers: 2}
cluster: {base: dgx-h100, devices: 2}
training: {seq_len: 2048, global_batch: 4, tokens: 1B, precision: fp8, micro_batch: 1}
parallel: {tp: 2, pp: 1}
compare:
- {name: sound, price_per_device_hour: 1}
- {name: lonely, devices: 1, price_per_device_hour: 1}
- {name: older, base: dgx-a100, price_per_device_hour: 1}
- {name: cramped, device: {memory: 1 GiB}, price_per_device_hour: 1}
- {name: unpriced}
)";

std::string svg_of_plot(PlotKind kind) {
  return svg_of(draw_table(ResultTable::read("out/results.csv"), {kind}));
}

/// The text, the CSV and the report.
std::vector<std::string> forms_of_answer(const std::string& command) {
  const Exit exit = stepcast(command + " --out out");
  EXPECT_EQ(exit.status, 0) << exit.err;
  EXPECT_EQ(stepcast("report out").status, 0);
  return {exit.out, read("out/results.csv"), read("out/report.html")};
}

TEST(WholeAnswers, NoEntryVanishes) {
  const Scratch scratch;
  write("job.yaml", five_entries);
  const Json answer = answer_of("compare job.yaml");
  EXPECT_THAT(column_of<std::string>(answer, "status"),
              ElementsAre("ok", "ok", "out_of_memory", "invalid", "invalid"));
  EXPECT_THAT(column_of<bool>(answer, "meets_goal"), ElementsAre(true, true, false, false, false));
  EXPECT_THAT(forms_of_answer("compare job.yaml"),
              testing::Each(AllOf(HasSubstr("lonely"), HasSubstr("needs 2 devices"),
                                  HasSubstr("older"), HasSubstr("no fp8 rate"),
                                  HasSubstr("cramped"), HasSubstr("nothing fits"))));
  for (const PlotKind kind :
       {PlotKind::cost, PlotKind::breakdown, PlotKind::pareto, PlotKind::scaling}) {
    EXPECT_THAT(svg_of_plot(kind),
                AllOf(HasSubstr("1 x lonely"), HasSubstr("2 x older"), HasSubstr("2 x cramped")));
  }
  EXPECT_THAT(svg_of_plot(PlotKind::cost), HasSubstr("2 x unpriced, as it has no price"));
}

TEST(WholeAnswers, SayWhichKeysWereHeldFixed) {
  const Scratch scratch;
  write("job.yaml", five_entries + "search: {parallel.zero: [1], parallel.pp: [1, 2]}");
  for (const std::string command : {"search job.yaml", "compare job.yaml"}) {
    const Json answer = answer_of(command);
    EXPECT_EQ(answer["fixed_keys"], Json({"training.micro_batch", "parallel.tp", "parallel.zero"}));
    for (const Json& row : answer["results"]) EXPECT_EQ(row["fixed_keys"], answer["fixed_keys"]);
    EXPECT_THAT(forms_of_answer(command),
                testing::Each(testing::ContainsRegex(
                    "training.micro_batch[ ,|]+parallel.tp[ ,|]+parallel.zero")));
  }
  EXPECT_THAT(stepcast("search job.yaml --set cluster.device.memory=1GiB").out,
              HasSubstr("training.micro_batch, parallel.tp, parallel.zero"));
  write("job.yaml", small_job);
  const std::string open = "search job.yaml --set cluster.devices=1";
  EXPECT_EQ(answer_of(open)["fixed_keys"], Json::array());
  EXPECT_THAT(stepcast(open).out, HasSubstr("No layout key was held fixed."));
}

const std::string doubtful_job = R"(model: {base: mixtral-8x7b, layers: 2}
cluster: {base: hgx-h20, devices: 2, caveat: "a <b>rumour</b>, no more."}
training: {seq_len: 2048, global_batch: 4, tokens: 1B, micro_batch: 1}
parallel: {dp: 2, tp: 1, pp: 1, ep: 2, zero: 1}
compare: [{name: novel}, {name: known, base: dgx-h100}]
sweep: {training.tokens: [1B, 2B]}
)";

TEST(WholeAnswers, RowsCarryAllThatRunPrints) {
  const Scratch scratch;
  write("job.yaml", doubtful_job);
  const Exit run = stepcast("run job.yaml");
  const Json alone = answer_of("run job.yaml");
  EXPECT_THAT(alone["warnings"].get<std::vector<std::string>>(),
              Contains("a <b>rumour</b>, no more."));
  for (const Json& caveat : alone["caveats"])
    EXPECT_THAT(run.out, HasSubstr(caveat.get<std::string>()));
  for (const std::string command : {"search", "sweep", "compare"}) {
    const Json rows = answer_of(command + " job.yaml")["results"];
    const Json& row = rows[0]["name"] == "known" ? rows[1] : rows[0];
    EXPECT_EQ(row["warnings"], alone["warnings"]) << command;
    EXPECT_EQ(row["caveats"], alone["caveats"]) << command;
    std::filesystem::remove_all("out");
    EXPECT_THAT(forms_of_answer(command + " job.yaml"),
                testing::Each(AllOf(HasSubstr("rumour"), HasSubstr("NO MEASUREMENTS of H20"))));
    EXPECT_THAT(read("out/report.html"), Not(HasSubstr("<b>")));
  }
}

TEST(WholeAnswers, ARowCarriesNoOtherRowsCaveat) {
  const Scratch scratch;
  write("job.yaml", doubtful_job);
  const std::string text = forms_of_answer("compare job.yaml").front();
  const std::size_t note = text.find("] NO MEASUREMENTS");
  ASSERT_NE(note, std::string::npos);
  const std::string mark = text.substr(note - 2, 3);
  const auto line_of = [&](const std::string& label) {
    const std::size_t start = text.find(label);
    return text.substr(start, text.find('\n', start) - start);
  };
  EXPECT_THAT(line_of("2 x novel"), HasSubstr(mark));
  EXPECT_THAT(line_of("2 x known"), Not(HasSubstr(mark)));
  const ResultTable table = ResultTable::read("out/results.csv");
  for (const ResultRow& row : table.rows())
    EXPECT_EQ(row.list("warnings").empty(), row.text("name") == "known");
  EXPECT_THAT(svg_of_plot(PlotKind::breakdown), HasSubstr("stand behind: novel."));
}

}  // namespace
}  // namespace stepcast::test
