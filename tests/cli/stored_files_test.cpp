// The files under tests/fixtures/ are never edited: every later Stepcast must read them.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "core/csv_table.h"
#include "fuzz/parsers.h"
#include "support/scratch.h"

namespace stepcast::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

const fs::path fixtures = STEPCAST_SOURCE_DIR "/tests/fixtures";

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

std::vector<double> csv_column(const std::string& csv, const std::string& column) {
  const CsvTable table(csv, "output", {column});
  std::vector<double> numbers;
  for (const CsvTable::Row& row : table.rows()) numbers.push_back(row.number(column));
  return numbers;
}

TEST(StoredFiles, EveryParserTakesItsSamples) {
  const Scratch scratch;
  for (const auto& [name, parser] : parsers()) {
    for (const std::string& sample : parser.samples)
      EXPECT_NO_THROW(parser.parse(read(fixtures / sample))) << name << " " << sample;
  }
}

TEST(StoredFiles, ConfigsOfVersionOneKeepTheirMeaning) {
  for (const char* name : {"inputs-v1/job.yaml", "results-v1/config.yaml"}) {
    const Exit run = stepcast("run --format csv", {fixtures / name});
    EXPECT_EQ(run.err, "");
    EXPECT_THAT(csv_column(run.out, "dp"), ElementsAre(4));
    // Four of Llama 3 8B's layers, its two tables of 128,256 rows, and the last norm.
    constexpr double layer = 4096 * (2 * 4096 + 2 * 1024 + 3 * 14336 + 2);
    EXPECT_THAT(csv_column(run.out, "parameters"),
                ElementsAre(4 * layer + 4096 * (2 * 128256 + 1)));
  }
}

TEST(StoredFiles, ResultsStillHaveTheColumnsOfVersionOne) {
  const Scratch scratch;
  fs::copy(fixtures / "inputs-v1", ".");
  ASSERT_EQ(stepcast("run job.yaml --out new").status, 0);
  ASSERT_EQ(stepcast("validate runs.csv matmuls.csv --cluster dgx-h100 --out new").status, 0);
  const auto columns = [](const fs::path& path) { return split(lines_of(read(path)).at(0), ","); };
  for (const char* name :
       {"results.csv", "devices.csv", "links.csv", "validation.csv", "timing_validation.csv"}) {
    EXPECT_THAT(columns(fs::path("new") / name),
                testing::IsSupersetOf(columns(fixtures / "results-v1" / name)));
  }
  EXPECT_THAT(csv_column(read("new/validation.csv"), "measured_step_time_s"),
              ElementsAre(0.125, 12.25));

  fs::copy(fixtures / "results-v1", "old");
  EXPECT_EQ(stepcast("plot old/results.csv --output bars.svg").status, 0);
  EXPECT_THAT(stepcast("run job.yaml --out old").err, HasSubstr("replaced the earlier results"));
}

TEST(StoredFiles, TimingsOfVersionOneAreRead) {
  const Scratch scratch;
  fs::copy(fixtures / "inputs-v1", ".");
  const Exit timed = stepcast("validate attention.csv matmuls.csv --cluster dgx-h100 --format csv");
  EXPECT_THAT(csv_column(timed.out, "measured_time_us"),
              testing::Pointwise(testing::DoubleEq(), {480.5, 3620.25, 210.5, 1420.25}));
  EXPECT_EQ(stepcast("calibrate collectives.csv --cluster dgx-h100").status, 0);
}

TEST(StoredFiles, ALaterVersionIsRefused) {
  const Scratch scratch;
  write("later.csv", "status,step_time_s,results_version\nok,1.5,2\n");
  EXPECT_THAT(stepcast("plot later.csv --output a.svg").err,
              HasSubstr("later.csv:2: results_version is '2', and this Stepcast reads version 1"));

  for (const auto& [name, sample] :
       {std::pair{"links", "inputs-v1/links.csv"}, {"schedule", "inputs-v1/schedule.csv"}}) {
    const auto parse = [&parser = parsers().at(name),
                        table = read(fixtures / sample)](const std::string& version) {
      parser.parse(fmt::format("# Stepcast table version {},,\n{}", version, table));
    };
    EXPECT_NO_THROW(parse("1"));
    EXPECT_THAT([&] { parse("2"); },
                testing::ThrowsMessage<InputError>(HasSubstr(":1: the table's version is 2")));
  }
}

TEST(StoredFiles, JsonErrorsNameTheLineAndTheCause) {
  const Scratch scratch;
  const std::string clean = read(fixtures / "samples/llama.json");
  const auto imported = [](const std::string& text) {
    write("config.json", text);
    const Exit exit = stepcast("import config.json");
    return exit.out + exit.err;
  };
  EXPECT_THAT(imported(clean), HasSubstr("hidden: 1024\n"));
  EXPECT_EQ(imported("// \"Mine\n" + replaced(clean, "1024", "1.024e3")), imported(clean));
  EXPECT_THAT(imported(replaced(clean, "1024", "1024.5")), HasSubstr("must be a whole number"));
  EXPECT_THAT(imported(replaced(clean, "32000", "32000,")),
              HasSubstr("config.json:11: this is not valid JSON. Remove the comma"));
  EXPECT_THAT(imported("```json\n" + clean + "```"), HasSubstr("Remove the ``` fences"));
  EXPECT_THAT(imported(clean.substr(0, 40)), HasSubstr("Is it truncated?"));
}

}  // namespace
}  // namespace stepcast::test
