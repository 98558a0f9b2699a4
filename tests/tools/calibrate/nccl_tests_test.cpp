// nccl-tests' output, as people capture and paste it.

#include "tools/calibrate/measured/nccl_tests.h"

#include <gmock/gmock.h>

#include "core/text.h"

namespace stepcast {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string four_ranks = R"(# nThread 1 nGpus 1 minBytes 0 maxBytes 1000000 step: 2(factor)
# Using devices
#  Rank  0 Group  0 Pid 11 on node-a device  0 [0000:1b:00] NVIDIA H100
#  Rank  1 Group  0 Pid 12 on node-a device  1 [0000:2b:00] NVIDIA H100
#  Rank  2 Group  0 Pid 11 on node-b device  0 [0000:1b:00] NVIDIA H100
#  Rank  3 Group  0 Pid 12 on node-b device  1 [0000:2b:00] NVIDIA H100
)";
const std::string one_row =
    R"(#   size   count    type   redop  root   time  algbw  busbw #wrong   time  algbw  busbw #wrong
#    (B) (elements)                       (us) (GB/s) (GB/s)          (us) (GB/s) (GB/s)
       0       0   float     sum    -1   0.21   0.00   0.00      0   0.20   0.00   0.00      0
node-a:11:11 [0] NCCL INFO Channel 00/02 :
 0 1 2 3 4 5 6 7 8 9 10 11
 1000000  250000   float     sum    -1   50.0  20.00  30.00      0   40.0  25.00  37.50    N/A
)";

TEST(NcclTests, GivesTheOutOfPlaceTimesOfEachTest) {
  const std::string old_all_gather = R"([1,0]<stdout>:# nThread 1 nGpus 2 minBytes 8
[1,0]<stdout>:#   Rank  0 Pid 5 on box device  0 [0x07] A100
[1,0]<stdout>:#   Rank  1 Pid 5 on box device  1 [0x0f] A100
[1,0]<stdout>:#  size  count   type   time  algbw  busbw  error   time  algbw  busbw  error
[1,0]<stdout>:   8000   1000  float  1.0e1   0.80   0.40  0e+00   9.00   0.89   0.44  0e+00
)";
  const auto found =
      read_nccl_tests("# Collective test starting: all_reduce_perf\n" + four_ranks + one_row +
                          "+ mpirun build/all_gather_perf -g 2\n" + old_all_gather,
                      "out.txt")
          .timings;
  ASSERT_EQ(found.size(), 2);
  const auto facts = [](const CollectiveMeasurement& one) {
    return std::tuple(one.kind, one.ranks, one.nodes, one.bytes.count(), one.where.line);
  };
  EXPECT_EQ(facts(found[0]), std::tuple(CollectiveKind::all_reduce, 4, 2, 1'000'000, 13));
  EXPECT_DOUBLE_EQ(found[0].seconds, 50e-6);
  EXPECT_EQ(facts(found[1]), std::tuple(CollectiveKind::all_gather, 2, 1, 8000, 19));
  EXPECT_DOUBLE_EQ(found[1].seconds, 10e-6);
  EXPECT_EQ(read_nccl_tests(four_ranks + one_row, "logs/AllReduce-2n.log").timings.at(0).kind,
            CollectiveKind::all_reduce);
}

const std::string table_head = "# size count type redop root time algbw busbw #wrong\n";
const std::string sound_row = " 4000000 1000000 float sum -1 100.0 40.00 60.00 0\n";

std::vector<double> micros_in(const NcclTestsOutput& output) {
  std::vector<double> micros;
  micros.reserve(output.timings.size());
  for (const CollectiveMeasurement& timing : output.timings) micros.push_back(timing.seconds * 1e6);
  return micros;
}

auto near_micros(double micros) { return DoubleNear(micros, 1e-9); }

TEST(NcclTests, ALaunchersPrefixChangesNothing) {
  const std::string log = "# Collective test starting: all_reduce_perf\n" + four_ranks + one_row;
  for (const std::string prefix :
       {"  0: ", "12:", "[1,0]<stdout>:", "[prterun-a-77@1,0]<stdout>: ", "[0] ", "node-a: ", "> ",
        "2026-03-01T10:11:12.123456Z ", "Sun Mar  1 10:11:12 2026<stdout>:", "1772359872.125 ",
        "[pod/nccl_perf-0/main] ", "worker-1  | ", "Mar 01 10:11:12 0: "}) {
    std::string tagged;
    for (const std::string& line : split(log, "\n")) tagged += prefix + line + "\n";
    const NcclTestsOutput output = read_nccl_tests(tagged, "out.txt");
    EXPECT_THAT(micros_in(output), ElementsAre(near_micros(50))) << prefix;
    EXPECT_THAT(output.skipped, IsEmpty()) << prefix;
  }
}

TEST(NcclTests, ARowSurvivesNcclsMessagesInsideIt) {
  const NcclTestsOutput output = read_nccl_tests(
      four_ranks + table_head +
          "1000000 250000 float sum -1node-a:11:11 [0] NCCL INFO 1000000 Bytes -> time 20.5\n"
          "node-b:11:11 [0] NCCL INFO 0.5 2000.0 3000.0\n"
          "  50.0 20.00 30.00 0node-a:11:11 [0] NCCL INFO comm 0x1\n"
          "  40.0 25.00 37.50 0\n" +
          sound_row,
      "all_reduce.log");
  EXPECT_THAT(micros_in(output), ElementsAre(near_micros(50), near_micros(100)));
  EXPECT_THAT(output.skipped, IsEmpty());
}

TEST(NcclTests, ReadsItsOtherFormats) {
  // Under -C the time is the launch's. 4 MB at 40 GB/s took 100 us.
  const NcclTestsOutput host = read_nccl_tests(
      four_ranks + "# size count type redop root cputime algbw busbw #wrong\n" +
          "8 2 float sum -1 4.10 0.00 0.00 0\n4000000 1000000 float sum -1 4.20 40.00 60.00 0\n",
      "all_reduce.log");
  EXPECT_THAT(micros_in(host), ElementsAre(near_micros(100)));
  EXPECT_THAT(host.skipped, ElementsAre(HasSubstr(":8: skipped 1 row: under -C")));

  // -I and -S add columns, and a long time has no decimals.
  EXPECT_THAT(micros_in(read_nccl_tests(
                  four_ranks + table_head +
                      "8000000000 4000000000 bfloat16 sum -1 2000000 4.00 6.00 N/A 1999000 2001000 "
                      "2001000 0.01 2026-03-01 10:11:12\n",
                  "all_reduce.log")),
              ElementsAre(near_micros(2e6)));

  const std::string json = R"({"args": ["./build/all_gather_perf"], "config": {"devices": [
      {"rank": 0, "group": 0, "hostname": "a"}, {"rank": 1, "group": 0, "hostname": "b"}]},
    "results": [{"size": 8000, "out_of_place": {"time": 10, "alg_bw": 0.8, "bus_bw": 0.4, "nwrong": null}}]})";
  ASSERT_TRUE(is_nccl_tests(json));
  const CollectiveMeasurement timing = read_nccl_tests(json, "out.json").timings.at(0);
  EXPECT_EQ(std::tuple(timing.kind, timing.ranks, timing.nodes),
            std::tuple(CollectiveKind::all_gather, 2, 2));
  EXPECT_DOUBLE_EQ(timing.seconds, 10e-6);
}

TEST(NcclTests, WhatCannotBeUsedIsNamedAndSpoilsNothingElse) {
  const std::string sound =
      "# Collective test starting: all_reduce_perf\n" + four_ranks + table_head + sound_row;
  const std::string start = "# Collective test starting: ";
  const std::string body = four_ranks + table_head + sound_row;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"=== scatter ===\n" + body, "=== scatter === is not modelled"},
      {"Running reduce:\n" + body, "Running reduce: is not modelled"},
      {"=== alltoallv, 4 GPUs ===\n" + body, "sends uneven amounts"},
      {start + "alltoallv_perf\n" + body, "alltoallv_perf sends uneven amounts"},
      {start + "reduce_perf\n" + body + sound_row, "2 rows: reduce_perf is not modelled"},
      {"=== all_gather ===\n" + body,
       "busbw is 1.500 times algbw, but for all_gather on the 4 listed ranks it would be "
       "0.750"},
      {four_ranks + "# Rank 3 Group 0 Pid 9 on c device 0\n" + sound_row, "listed twice"},
      {four_ranks + "# Rank 4 Group 1 Pid 9 on c device 0\n" + sound_row, "into groups"},
      {four_ranks + "# Rank 7 Group 0 Pid 9 on c device 0\n" + sound_row, "has gaps"},
      {"# nThread 1 nGpus 1\n" + table_head + sound_row, "no line above lists the ranks"},
      {"8000000 2000000 float sum -1 200.0 4\n", ":10: skipped 1 row: cut short"},
      {"8000000 2000000 float sum -1 200.0 40.00 60.00 17\n", "the results were wrong"},
      {"node-a: Test NCCL failure common.cu:1 'remote process exited'\n", "a test failed"}};
  for (const auto& [odd, reason] : cases) {
    const NcclTestsOutput output =
        read_nccl_tests(std::string(sound).append(odd).append(sound), "out.txt");
    EXPECT_THAT(micros_in(output), ElementsAre(near_micros(100), near_micros(100))) << reason;
    EXPECT_THAT(output.skipped, ElementsAre(HasSubstr(reason)));
  }
}

TEST(NcclTests, AFilesNameIsNotGuessedAt) {
  const auto skipped = [](const std::string& text, const std::string& name) {
    return read_nccl_tests(text, name).skipped;
  };
  const std::string body = four_ranks + table_head + "4000000 1 half none -1 100.0 40.00 30.00 0\n";
  EXPECT_THAT(skipped(body, "out.txt"), ElementsAre(HasSubstr("nothing says which collective")));
  EXPECT_THAT(skipped(body, "alltoallv.log"), ElementsAre(HasSubstr("uneven")));
  EXPECT_THAT(skipped(body, "scatter_perf.log"), ElementsAre(HasSubstr("not modelled")));
  EXPECT_THAT(skipped(body, "alltoall_v100.log"), IsEmpty());
  EXPECT_THAT(skipped(four_ranks, "alltoall.log"), ElementsAre(HasSubstr("no line of timings")));
}

}  // namespace
}  // namespace stepcast
