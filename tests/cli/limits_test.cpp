// Each limit of docs/reference/limits.md that no other test meets, with input that once took
// minutes or gigabytes.

#include <gmock/gmock.h>

#include "formats/gzip.h"
#include "support/scratch.h"
#include "support/traces.h"

namespace stepcast::test {
namespace {

using testing::HasSubstr;

const std::string two_layers = R"(model: {base: llama3-8b, layers: 2}
cluster: {base: dgx-h100, devices: 8}
training: {seq_len: 2048, global_batch: 8}
)";

std::string repeated(const std::string& text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

/// The message for a file called `input`.
std::string refusal(const std::string& command, const std::string& input) {
  write("input", input);
  const Exit exit = stepcast(command);
  EXPECT_EQ(exit.status, 2) << exit.err;
  EXPECT_LT(exit.err.size(), 400);
  return exit.err;
}

TEST(Limits, AMillionDevicesRun) {
  const Exit exit =
      stepcast("run llama3-70b --set cluster.devices=1048576 --set training.global_batch=131072");
  EXPECT_THAT(exit.out, HasSubstr("dp 32768 x tp 4 x pp 8"));  // 2^20 / 32.
}

TEST(Limits, AliasesCountAsWhatTheyStandFor) {
  const Scratch scratch;
  const std::string list = "search: {a: &list [" + repeated("1, ", 2000) + "],";
  EXPECT_THAT(refusal("run input", two_layers + list + " b: &fault {devices: *list}}\n" +
                                       "cluster.degraded: [" + repeated("*fault, ", 2000) + "]"),
              HasSubstr("with its aliases written out, it passes the limit of 1.00 MiB"));
  EXPECT_THAT(refusal("run input", two_layers + "sweep: &all {parallel: *all}"),
              HasSubstr("64 levels"));
  const Scenario aliased = scenario_of(two_layers + "parallel: {tp: &two 2, pp: *two}");
  EXPECT_EQ(aliased.job.layout.pp, 2);
}

TEST(Limits, OfConfigs) {
  const Scratch scratch;
  EXPECT_THAT(refusal("run input", repeated("- ", 10'000)), HasSubstr("nested too deeply"));
  EXPECT_THAT(refusal("run input", two_layers + "? " + repeated("k", 100'000) + "\n: 1"),
              HasSubstr("kkk... is not a known key"));
  EXPECT_THAT(refusal("compare input", two_layers + "compare: [" + repeated("a, ", 1001) + "]"),
              HasSubstr("compare lists 1001 clusters, and the limit is 1000"));
}

TEST(Limits, OfTables) {
  const Scratch scratch;
  const std::string validate = "validate input --cluster dgx-h100";
  EXPECT_THAT(refusal(validate, "time_us" + repeated(",", 16'384)),
              HasSubstr("input:1: the line has 16,385 columns"));
  EXPECT_THAT(refusal(validate, "time_us" + repeated(",", 9999) + repeated("\n1", 2002)),
              HasSubstr("2,001 lines of 10,000 columns follow, and the limit is 20,000,000"));
  write("job.yaml", two_layers);
  EXPECT_THAT(refusal("run job.yaml --set parallel.schedule_file=input", repeated("0F0\n", 10'003)),
              HasSubstr("input:10003: there are more rows than the limit"));
}

TEST(Limits, OfFiles) {
  const Scratch scratch;
  write("log", "");
  std::filesystem::resize_file("log", (1024_MiB).count() + 1);  // It takes no room.
  EXPECT_THAT(stepcast("import log").err, HasSubstr("larger than the limit of 1.00 GiB"));
  write("w.0.et", std::string(1000, '\0'));
  EXPECT_THAT(stepcast("replay w --cluster dgx-h100").err, HasSubstr("zeros from byte 0 on"));
  EXPECT_THAT(refusal("import input", "{/* \" */ \"a\": " + repeated("[", 64)),
              HasSubstr("The limit is 64 levels"));
}

TEST(Limits, OfLines) {
  const Scratch scratch;
  const std::string words = repeated("0 ", 1 << 21) + "0\n";
  const std::string validate = "validate input --cluster dgx-h100";
  const auto at = [](const std::string& line) {
    return HasSubstr("input:" + line + ": the line is longer than the limit of 4.00 MiB");
  };
  EXPECT_THAT(refusal(validate, "time_us," + words), at("1"));
  EXPECT_THAT(refusal(validate, "time_us\n" + words), at("2"));
  EXPECT_THAT(refusal(validate, "# size busbw (B)\n\n" + words), at("3"));
  EXPECT_THAT(refusal("partition input", "# compute_time\n\n \n" + words), at("4"));
}

TEST(Limits, OfTraces) {
  const Scratch scratch;
  const std::string replay = "replay w --cluster dgx-h100";
  const std::string million_records = gzip(repeated("\x01x", 1'000'000));
  write("w.0.et", repeated(million_records, 11));
  EXPECT_THAT(stepcast(replay).err, HasSubstr("more records than the limit of 10,000,000"));

  // 17 x 2^21 is past 2^25.
  std::string groups;
  for (int id = 0; id < 17; ++id) {
    groups += std::string(id == 0 ? "" : ", ") + R"({"pg_name": ")" + std::to_string(id) +
              R"(", "ranks": [], "group_size": 2097152})";
  }
  write_traces({{definitions(1, groups)}});
  EXPECT_THAT(stepcast(replay).err, HasSubstr("more members than the limit of 33,554,432"));
}

TEST(Limits, GzipDataIsWholeOnEitherSideOfTheSizeThatIsMeasuredFirst) {
  const std::string mebibyte = std::string((1 << 20) - 1, 'a') + 'b';
  for (const int count : {1, 65}) {
    const std::string packed = repeated(gzip(mebibyte), count);
    EXPECT_TRUE(gunzip(packed, 1_MiB * count) == repeated(mebibyte, count));
    EXPECT_THROW(gunzip(packed, 1_MiB * count - Bytes(1)), InputError);
  }
}

}  // namespace
}  // namespace stepcast::test
