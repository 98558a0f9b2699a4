// The shipped presets, and `calibrate`, against published measurements.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <iostream>
#include <random>

#include "core/quantity.h"
#include "core/statistics.h"
#include "support/json_results.h"
#include "tools/calibrate/calibrate.h"

namespace stepcast::test {
namespace {

const std::string runs_csv = STEPCAST_SOURCE_DIR "/data/runs.csv";
const std::string shared_folder = STEPCAST_SOURCE_DIR "/../shared/";

Calibration calibrate(const Measurements& measurements,
                      const std::vector<std::string>& overrides = {}) {
  return calibrate_site(measurements, overrides, {}, [](const std::string&) {});
}

TEST(Published, TheHeadlinesAreNoWorseThanTheDocsSay) {
  const std::string page = read(STEPCAST_SOURCE_DIR "/docs/reference/accuracy.md");
  const std::string line = page.substr(page.find("| Mean over suites |"));
  const std::vector<std::string> stated = split(line.substr(0, line.find('\n')), "|%");
  const std::vector<MeasuredRun> runs = read_measurements({runs_csv}, {}).runs;
  const Validation found = validate(runs);
  EXPECT_EQ(found.refused, 0);
  EXPECT_EQ(found.overall.runs, parse_count(stated.at(1)));
  EXPECT_LE(100 * found.overall.time_error.value(), parse_number(stated.at(2)) + 0.5);
  EXPECT_LE(100 * found.overall.memory_error.value(), parse_number(stated.at(5)) + 0.5);
  EXPECT_LE(found.overall.time_error.value(), 0.042);
  EXPECT_LE(found.overall.memory_error.value(), 0.045);
  for (const auto& [suite, score] : found.suites)
    EXPECT_LE(score.time_error.value(), 0.09) << suite;
  for (const auto& [sweep, regret] : found.regrets) EXPECT_LE(regret, 0.08) << sweep;
  EXPECT_GE(found.suites.at("nanotron-ultrascale").right_verdicts.value(), 0.9);
}

TEST(Published, TodaysJobsAreNoWorseThanTheDocsSayAndInTheirRanges) {
  const std::string page = read(STEPCAST_SOURCE_DIR "/docs/reference/accuracy.md");
  const Validation found =
      validate(read_measurements({STEPCAST_SOURCE_DIR "/data/frontier.csv"}, {}).runs);
  EXPECT_EQ(found.refused, 0);
  for (const auto& [group, score] : found.groups) {
    SCOPED_TRACE(group);
    const std::size_t start = page.find("| `" + group + "` |");
    ASSERT_NE(start, std::string::npos);
    const std::vector<std::string> stated =
        split(page.substr(start, page.find('\n', start) - start), "|%");
    EXPECT_EQ(score.runs, parse_count(stated.at(2)));
    EXPECT_LE(100 * score.time_error.value(), parse_number(stated.at(3)) + 0.5);
    EXPECT_GE(score.within_range.value(), 0.8);
  }
  EXPECT_LE(found.over_groups.time_error.value(), 0.065);
  EXPECT_LE(found.over_groups.memory_error.value(), 0.12);
  EXPECT_GE(found.over_groups.right_verdicts.value(), 0.96);
  EXPECT_LE(median(found.ratio_errors), 0.06);
}

TEST(Validate, ReportsGroupsAndTheRatioBetweenClusters) {
  const Scratch scratch;
  const std::string job =
      "model: llama3-8b\ntraining: {seq_len: 4096, global_batch: 8}\ncluster: {devices: 8, base: ";
  const Prediction hopper = predict(job + "dgx-h100}");
  const Prediction blackwell = predict(job + "dgx-b200}");
  // One prediction is a tenth too slow and the other a fifth too fast.
  write("runs.csv",
        fmt::format("name,group,model.base,cluster.base,cluster.devices,training.seq_len,training."
                    "global_batch,measured.step_time_s,measured.peak_memory_gib\n"
                    "a,old,llama3-8b,dgx-h100,8,4096,8,{},{}\na,new,llama3-8b,dgx-b200,8,4096,8,{},"
                    "\n",
                    hopper.step_seconds / 1.1, in_gib(hopper.overall.memory.total) / 1.25,
                    blackwell.step_seconds / 0.8));
  const nlohmann::json result = answer_of("validate runs.csv");
  EXPECT_NEAR(result["group_time_error_percent"], 15, 1e-6);
  EXPECT_NEAR(result["cluster_ratio_error_percent"], 100 * (1.1 / 0.8 - 1), 1e-6);
  EXPECT_NEAR(result["memory_error_percent"], 25, 1e-6);
}

TEST(Published, ADataSheetComesCloseToTheSameChipsPreset) {
  const std::string job =
      "model: llama3-70b\ntraining: {seq_len: 8192, global_batch: 256}\nparallel: {tp: 2, pp: 4, "
      "virtual_stages: 5}\n";
  for (const auto& [preset, sheet] : {std::pair{"dgx-b200",
                                                "memory_bandwidth: 7700 GB/s, flops: {bf16: 2250 "
                                                "TFLOP/s}}, scale_up: {bandwidth: 900 GB/s"},
                                      {"dgx-h200",
                                       "memory_bandwidth: 4800 GB/s, flops: {bf16: 989 TFLOP/s}}, "
                                       "scale_up: {bandwidth: 450 GB/s"}}) {
    const double measured =
        predict(fmt::format("{}cluster: {{base: {}, devices: 64}}", job, preset)).step_seconds;
    const double typed = predict(fmt::format("{}cluster: {{devices: 64, device: {{memory: 180 GiB, "
                                             "{}, size: 8}}, scale_out: {{bandwidth: 400 Gb/s}}}}",
                                             job, sheet))
                             .step_seconds;
    EXPECT_NEAR(typed / measured, 1, 0.12) << preset;
  }
}

TEST(Ranges, AreAtLeastThoseOfTheJobsKind) {
  const auto error = [](std::vector<std::string> changes) {
    changes.emplace_back("software.range.kinds=[experts = 0.7, lora = 0.5]");
    return scenario_of(small_job, changes).error_estimate.time_error;
  };
  EXPECT_LT(error({}), 0.5);
  EXPECT_EQ(error({"training.lora_rank=8"}), 0.5);
  EXPECT_EQ(error({"training.lora_rank=8", "model.experts=4", "model.top_k=2"}), 0.7);
  EXPECT_EQ(error({"training.lora_rank=8", "software=ideal"}), 0);
}

TEST(Published, FiveRunsCalibrateASickCluster) {
  std::vector<MeasuredRun> runs = read_measurements({runs_csv}, {{"bloom-jean-zay"}, "rough"}).runs;
  std::erase_if(runs, [](const MeasuredRun& run) { return !run.step_seconds; });
  const Scratch scratch;
  std::vector<double> errors;
  std::vector<double> held;
  for (unsigned seed = 1; seed <= 9; ++seed) {
    std::mt19937 random(seed);
    Measurements five;
    while (five.runs.size() < 5) {
      const MeasuredRun& drawn = runs[random() % runs.size()];
      if (std::ranges::count(five.runs, drawn.id, &MeasuredRun::id) == 0)
        five.runs.push_back(drawn);
    }
    for (const auto& [name, text] : calibrate(five).files) write(name, text);
    std::vector<MeasuredRun> others =
        read_measurements({runs_csv},
                          {{"bloom-jean-zay"},
                           "rough",
                           {"cluster.base=cluster.yaml", "software.base=software.yaml"}})
            .runs;
    std::erase_if(others, [&](const MeasuredRun& run) {
      return std::ranges::count(five.runs, run.id, &MeasuredRun::id) > 0;
    });
    const Score found = validate(others).overall;
    errors.push_back(found.time_error.value());
    held.push_back(found.within_range.value());
  }
  std::cout << "median " << median(errors) << ", from " << std::ranges::min(errors) << " to "
            << std::ranges::max(errors) << "; in range " << mean(held) << '\n';
  EXPECT_GE(mean(held), 0.8);
  EXPECT_LE(median(errors), 0.08);
}

TEST(Published, AModelThatIsLeftOutIsPredictedByAFitThatNeverSawIt) {
  Measurements all = read_measurements({runs_csv}, {{"megatron-sc21"}});
  all.runs.resize(5);
  const int hidden = all.runs.front().settings.count("model.hidden");
  const auto is_left_out = [&](const MeasuredRun& run) {
    return run.settings.count("model.hidden") == hidden;
  };
  Measurements others = all;
  std::erase_if(others.runs, is_left_out);
  const Calibration without = calibrate(others);
  const Settings settings =
      without.costs.applied(all.runs.front().settings, {"device", "cluster", "software"});
  EXPECT_NEAR(calibrate(all).left_out.comparisons.front().step_seconds /
                  compare_run(all.runs.front(), settings).step_seconds,
              1, 0.005);
}

TEST(Published, TimingsThatAFitHasNotSeenAreMet) {
  if (!std::filesystem::exists(shared_folder)) GTEST_SKIP() << "../shared is absent";
  const std::string kernels = shared_folder + "measured/kernels/";
  std::vector<std::string> paths{STEPCAST_SOURCE_DIR "/data/hardware.csv"};
  for (const char* name : {"gemm.csv", "attention.csv", "collectives.csv", "systems.csv"})
    paths.push_back(kernels + name);
  std::map<std::string, double> errors;
  for (const FitQuality& each : fit_presets_to_timings(read_measurements(paths, {})))
    errors[each.what] = each.held_out.value();
  EXPECT_LE(errors.at("matmul"), 0.06);
  EXPECT_LE(errors.at("attention"), 0.07);
  for (const std::string fit : {"", ", each system alone"}) {
    EXPECT_LE(errors.at("collectives in a node" + fit), 0.10);
    EXPECT_LE(errors.at("collectives across nodes" + fit), 0.15);
  }
}

TEST(Published, MegatronLogsCalibrateTheirCluster) {
  if (!std::filesystem::exists(shared_folder)) GTEST_SKIP() << "../shared is absent";
  std::vector<std::string> logs;
  for (const std::string hosts : {"4_dp1_tp4_pp4", "8_dp1_tp4_pp8", "16_dp1_tp4_pp16"})
    logs.push_back(std::string(shared_folder)
                       .append("reference/planning/megatron-logs/bigscience_n")
                       .append(hosts)
                       .append(".log"));
  const std::vector<std::string> cluster{"cluster.base=dgx-v100", "cluster.scale_up.size=4"};
  const Measurements measurements = read_measurements(logs, {.overrides = cluster});
  // reference/planning/README.md: about 1380 ms, and 26205 MiB.
  EXPECT_NEAR(measurements.runs.at(0).step_seconds.value(), 1.38, 0.02);
  EXPECT_NEAR(measurements.runs.at(0).allocated_gib.value(), 26205 / 1024.0, 0.01);
  const FitQuality times = calibrate(measurements, cluster).qualities.at(0);
  EXPECT_LT(times.after, times.before);
  EXPECT_LT(times.held_out.value(), 0.08);
}

TEST(Published, OurRunTableIsTheSharedOne) {
  if (!std::filesystem::exists(shared_folder)) GTEST_SKIP() << "../shared is absent";
  EXPECT_TRUE(read(runs_csv) == read(shared_folder + "measured/runs.csv"));
}

}  // namespace
}  // namespace stepcast::test
