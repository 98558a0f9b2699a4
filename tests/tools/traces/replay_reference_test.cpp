// STG's real traces, and ASTRA-sim's own files and results.

#include <fmt/format.h>

#include <set>

#include "core/csv_table.h"
#include "support/json_results.h"
#include "support/traces.h"

namespace stepcast::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

const std::string reference_traces = STEPCAST_SOURCE_DIR "/../shared/reference/chakra/";

/// The files are reached through the link `peers`, since a command line is split at spaces.
class ReplayReference : public testing::Test {
 protected:
  void SetUp() override {
    if (!fs::exists(reference_traces)) GTEST_SKIP() << reference_traces << " is absent.";
    fs::create_directory_symlink(reference_traces, "peers");
  }

  static std::string one_chunk(const std::string& folder) {
    return fmt::format(
        "replay --workload-configuration=peers/{}/w "
        "--network-configuration=peers/results/replay_network.yml "
        "--system-configuration=peers/results/replay_system_one_chunk.json "
        "--remote-memory-configuration=peers/astra_configs/remote_memory/no_memory_expansion.json "
        "--compat astra-sim",
        folder);
  }

  Scratch scratch;
};

TEST_F(ReplayReference, EveryRankIsWithinTwoPercentOfAstraSim) {
  const CsvTable table = CsvTable::read("peers/results/astra_replay_one_chunk.csv", {"trace"});
  ASSERT_EQ(table.rows().size(), 6 * 8);
  std::map<std::string, std::vector<double>> times;
  for (const CsvTable::Row& row : table.rows()) {
    const std::string& folder = row.text("trace");
    if (!times.contains(folder)) times[folder] = finish_times(one_chunk(folder));
    EXPECT_NEAR(1e9 * times[folder].at(std::stoi(row.text("rank"))) / row.number("finish_ns"), 1,
                0.02)
        << row.where().text();
  }
}

TEST_F(ReplayReference, TheThreeSchemasOfOneJobTakeTheSameTime) {
  const std::vector<double> times = finish_times(one_chunk("traces/2024_dp2_tp2_pp2_v004"));
  EXPECT_EQ(finish_times(one_chunk("traces/2024_dp2_tp2_pp2_v001")), times);
  EXPECT_EQ(finish_times(one_chunk("traces/2024_dp2_tp2_pp2_json")), times);
}

TEST_F(ReplayReference, EverySetReplaysOnUnevenDomainsWithOrWithoutFolding) {
  int sets = 0;
  for (const fs::directory_entry& folder : fs::directory_iterator("peers/traces")) {
    for (const int domain : {3, 8}) {
      const std::string command =
          fmt::format("replay {}/w --cluster dgx-h100 --set cluster.scale_up.size={}",
                      folder.path().string(), domain);
      EXPECT_EQ(answer_of(command), answer_of(command + " --no-fold")) << command;
      EXPECT_THAT(stepcast(command).err, HasSubstr("STG counts elements"));
    }
    ++sets;
  }
  EXPECT_EQ(sets, 8);
}

TEST_F(ReplayReference, ThePyTorchRecordingTakesAboutItsKernelsTime) {
  // Summed with another decoder: its compute kernels take 292,828 us, its collectives 36,715 us
  // and its CPU operators 52,252 us.
  for (const char* size : {"", " --set cluster.devices=8"}) {
    const auto answer =
        answer_of(fmt::format("replay peers/pytorch/ddp_rank0.et.gz --cluster dgx-h100{}", size));
    EXPECT_NEAR(answer["compute_s"].get<double>() - answer["launch_gap_s"].get<double>(), 0.292828,
                1e-9);
    EXPECT_LT(answer["step_time_s"], 0.292828 + 0.036715 + 0.052252);
  }
  EXPECT_THAT(refusal_of("replay peers/pytorch/host_trace_1.0.2.json.gz --cluster dgx-h100"),
              HasSubstr("chakra_converter"));
}

TEST_F(ReplayReference, ThePyTorchRecordingsLastAllReduceIsExposed) {
  // By the same decoder: kernels of 287,527 us are launched before it, and 4,109 us from the first
  // that reads its bucket on. It took 5,327 us for 9,724,160 bytes.
  const std::string command = "replay peers/pytorch/ddp_rank0.et.gz --cluster dgx-h100";
  const double around = 0.287527 + 0.004109;
  EXPECT_GE(answer_of(command)["step_time_s"], around + 0.005327);
  // Each of 8 nodes sends 2 x 7/8 of it, through 8 ports of 125 MB/s.
  EXPECT_GE(answer_of(command + " --set cluster.devices=64",
                      {"--set", "cluster.scale_out.bandwidth=1 Gb/s"})["step_time_s"],
            around + 1.75 * 9'724'160 / 1e9);
}

TEST_F(ReplayReference, AstraSimsExampleFilesLoad) {
  write_traces({{collective(1, chakra::CommType::all_reduce, gib)}}, true);
  int networks = 0;
  for (const fs::directory_entry& network : fs::directory_iterator("peers/astra_configs/network")) {
    std::string system =
        fmt::format("peers/astra_configs/system/{}.json", network.path().stem().string());
    if (!fs::exists(system)) system = "peers/astra_configs/system/Ring_4chunks.json";
    const Exit exit = stepcast("replay w --network-configuration",
                               {network.path().string(), "--system-configuration", system});
    if (network.path().stem() != "dgx_v100_8gpu") {
      EXPECT_EQ(exit.status, 0) << exit.err;
    } else {
      EXPECT_THAT(exit.err, HasSubstr("is 'tbd', which is not a number"));
    }
    ++networks;
  }
  EXPECT_EQ(networks, 14);
}

/// A recorded rank stands for all, so one file serves any network.
double nanoseconds_of(const CsvTable::Row& row) {
  const auto list = [&](const char* column) {
    std::string text = row.text(column);
    std::ranges::replace(text, ';', ',');
    return text;
  };
  const auto type =
      from_name<chakra::CommType>(row.text("collective")).value_or(chakra::CommType::scatter);
  write_traces({{collective(1, type, row.count("comm_size"))}}, true);
  const std::string system = fmt::format(
      R"("endpoint-delay": {0}, "local-mem-bw": {1}, "collective-optimization": "{2}", "all-reduce-implementation": [{3}],
         "all-gather-implementation": [{3}], "reduce-scatter-implementation": [{3}], "all-to-all-implementation": [{3}],
         "preferred-dataset-splits": {4}, "active-chunks-per-dimension": {5})",
      row.text("endpoint_delay"), row.text("local_mem_bw"), row.text("collective_optimization"),
      list("implementation"), row.text("splits"), row.text("active_chunks"));
  return 1e9 * finish_times(replay_on(list("topology"), list("npus_count"), list("bandwidth"),
                                      list("latency"), system) +
                            " --compat astra-sim")
                   .front();
}

TEST_F(ReplayReference, RingCollectivesOfOneChunkAreWithinTwoPercentOfAstraSim) {
  const CsvTable table = CsvTable::read("peers/results/astra_collectives.csv", {"backend"});
  std::set<std::size_t> dimensions;
  double worst = 0;
  int compared = 0;
  for (const CsvTable::Row& row : table.rows()) {
    const std::vector<std::string> algorithms = split(row.text("implementation"), ";");
    // That backend's Switch stores and forwards, and so takes twice the time.
    const bool is_doubled =
        row.text("backend") == "congestion_aware" && row.text("topology") == "Switch";
    if (row.text("status") != "ok" || row.text("splits") != "1" || is_doubled ||
        std::ranges::count(algorithms, "ring") != length(algorithms))
      continue;
    const double error = nanoseconds_of(row) / row.number("max_ns") - 1;
    EXPECT_NEAR(error, 0, 0.02) << row.where().text();
    worst = std::max(worst, std::abs(error));
    dimensions.insert(algorithms.size());
    ++compared;
  }
  EXPECT_THAT(dimensions, testing::ElementsAre(1, 2, 3));
  RecordProperty("rows", compared);
  RecordProperty("worst", fmt::to_string(worst));
}

/// A lower bound for rings in four chunks: one dimension's links carry all chunks, and before or
/// after that one chunk crosses the dimensions below it.
double wire_nanoseconds(const CsvTable::Row& row) {
  const std::string& kind = row.text("collective");
  const std::vector<std::string> sizes = split(row.text("npus_count"), ";");
  double bytes = row.number("comm_size");
  for (const std::string& size : sizes) bytes *= kind == "ALL_GATHER" ? std::stod(size) : 1;
  double longest = 0;
  double below = 0;
  for (int index = 0; index < length(sizes); ++index) {
    const double n = std::stod(sizes[index]);
    const double passes = kind == "ALL_TO_ALL" ? n / 2 : 1 + static_cast<int>(kind == "ALL_REDUCE");
    const double rate = std::stod(split(row.text("bandwidth"), ";").at(index)) * 0x1p30 / 1e9;
    const double hops = split(row.text("topology"), ";").at(index) == "Switch" ? 2 : 1;
    const double on_links = passes * bytes * (n - 1) / n / rate;
    longest = std::max(longest, below + on_links);
    below += on_links / 4 +
             passes * (n - 1) * hops * std::stod(split(row.text("latency"), ";").at(index));
    if (kind != "ALL_TO_ALL") bytes /= n;
  }
  return longest;
}

TEST_F(ReplayReference, RingsOfFourChunksAgreeUnlessAstraSimBeatsTheWire) {
  const CsvTable table = CsvTable::read("peers/results/astra_collectives.csv", {"backend"});
  int compared = 0;
  for (const CsvTable::Row& row : table.rows()) {
    if (row.text("backend") != "congestion_unaware" || row.text("splits") != "4" ||
        !row.text("implementation").ends_with("ring"))
      continue;
    const double ours = nanoseconds_of(row);
    EXPECT_GE(ours + 1, wire_nanoseconds(row)) << row.where().text();
    if (row.number("max_ns") < wire_nanoseconds(row)) continue;
    EXPECT_NEAR(ours / row.number("max_ns"), 1, 0.02) << row.where().text();
    ++compared;
  }
  EXPECT_GE(compared, 28);
  RecordProperty("rows", compared);
}

}  // namespace
}  // namespace stepcast::test
