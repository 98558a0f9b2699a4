// `validate` and `calibrate` on small inputs of our own.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/csv_table.h"
#include "support/json_results.h"

namespace stepcast::test {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

void expect_refusal(const std::string& command, const std::string& message) {
  const Exit exit = stepcast(command);
  EXPECT_EQ(exit.status, 2) << command;
  EXPECT_THAT(exit.err, HasSubstr(message));
}

const std::string runs_header =
    "suite,sweep,model.base,model.layers,cluster.base,training.seq_len,training.global_batch,"
    "parallel.dp,parallel.tp,"
    "measured.step_time_s,measured.peak_allocated_gib,measured.fits\n";

Prediction predict_row(int layers, int dp, int tp, const std::vector<std::string>& overrides = {}) {
  return predict(
      fmt::format("model: {{base: llama3-8b, layers: {}}}\ncluster: dgx-h100\n"
                  "training: {{seq_len: 4096, global_batch: 64}}\nparallel: {{dp: {}, tp: {}}}",
                  layers, dp, tp),
      overrides);
}

std::string row(const std::string& labels, int layers, int dp, int tp, const std::string& figures) {
  return fmt::format("{},llama3-8b,{},dgx-h100,4096,64,{},{},{}\n", labels, layers, dp, tp,
                     figures);
}

TEST(Validate, NeitherItNorCalibrateReplacesAFileOfTheUsers) {
  const Scratch scratch;
  write("runs.csv", runs_header + row("a,", 4, 8, 1, "1,,true"));
  for (const auto& [command, name] :
       {std::pair{"validate", "validation.csv"}, {"calibrate", "cluster.yaml"}}) {
    write(name, "mine");
    expect_refusal(fmt::format("{} runs.csv --out .", command), "would be lost");
    EXPECT_EQ(read(name), "mine");
  }
  answer_of("validate runs.csv --out check");
  EXPECT_THAT(stepcast("validate runs.csv --out check").err, HasSubstr("replaced the earlier"));
}

TEST(Validate, ScoresEachSuiteAndTheirMean) {
  const Prediction small = predict_row(4, 8, 1);
  const double time = small.step_seconds;
  const double memory = in_gib(small.overall.memory.live.use.total());
  const Scratch scratch;
  // Predicted against measured: 25% over and 20% under in one suite, and twice in the other.
  write("runs.csv",
        runs_header + row("a,", 4, 8, 1, fmt::format("{},{},true", time / 1.25, memory / 1.1)) +
            row("a,", 4, 8, 1, fmt::format("{},,false", time / 0.8)) +
            row("=b,", 4, 8, 1, fmt::format("{},,", time / 2)) + row("=b,", 4, 8, 3, "1,,"));
  const Json found = answer_of("validate runs.csv --out check");
  EXPECT_NEAR(found["time_error_percent"].get<double>(), (22.5 + 100) / 2, 1e-9);
  EXPECT_NEAR(found["time_bias_percent"].get<double>(), (2.5 + 100) / 2, 1e-9);
  EXPECT_NEAR(found["memory_error_percent"].get<double>(), 10, 1e-9);
  EXPECT_EQ(found["right_verdicts_percent"], 75);
  EXPECT_EQ(found["refused"], 1);

  const CsvTable rows = CsvTable::read("check/validation.csv", {"id"});
  EXPECT_NEAR(rows.rows().at(1).number("time_error_percent"), -20, 1e-9);
  EXPECT_THAT(rows.rows().at(3).text("reason"), HasSubstr("runs.csv:5: parallel.tp is 3"));
  EXPECT_THAT(read("check/validation.csv"), HasSubstr(",'=b,"));
  EXPECT_NEAR(answer_of("validate runs.csv --suite a")["time_error_percent"].get<double>(), 22.5,
              1e-9);
}

TEST(Validate, RegretIsWhatThePredictedBestReallyLoses) {
  const Scratch scratch;
  // The fewest layers are predicted fastest, but took 1.1 s, and the best took 1 s.
  std::string table = runs_header + row("a,s", 1, 8, 1, "1.1,,");
  for (int layers = 2; layers <= 8; ++layers)
    table += row("a,s", layers, 8, 1, fmt::format("{},,", layers - 1));
  write("runs.csv", table);
  EXPECT_NEAR(answer_of("validate runs.csv")["regrets"][0]["regret_percent"].get<double>(), 10,
              1e-9);
}

TEST(Validate, NamesWhatIsWrongWithATable) {
  const Scratch scratch;
  const auto fails = [](const std::string& table, const std::string& flags,
                        const std::string& message) {
    write("runs.csv", table);
    expect_refusal("validate runs.csv --out check " + flags, message);
  };
  const std::string good = row("a,", 4, 8, 1, "1,,");
  fails(runs_header + row("a,", 4, 8, 1, "fast,,"), "",
        "runs.csv:2: measured.step_time_s is 'fast'");
  fails(runs_header + row("a,", 4, 8, 1, ",,"), "", "runs.csv:2: the row has no measured figure");
  fails(runs_header + row("a,", 4, 8, 3, "1,,"), "", "runs.csv:2: parallel.tp is 3");
  fails(runs_header, "", "no row follows the header");
  fails(runs_header + good, "--suite b", "no row is of the suite 'b'");
  fails(runs_header + good, "--trust rough", "Give --trust all or good");
  fails("parallel.tpp,measured.fits\n2,true\n", "", "runs.csv:2: parallel.tpp is not a known key");
  fails("measured.fits,measured.step_time\ntrue,1\n", "", "Did you mean measured.step_time_s?");
  fails("TP,measured.fits\n2,true\n", "", "runs.csv:1: the column tp would be ignored");
  fails("Training seq len,measured.fits\n2,true\n", "", "Call it training.seq_len");
  fails("m,n,k,time_us\n8,8,8,1\n", "", "nothing says what hardware");
  fails("collective,ranks,nodes,bytes,time_us\nall_reduce,8,1,8,1\n", "", "validate takes only");
  EXPECT_EQ(scratch.files(), std::vector<std::string>{"runs.csv"});
}

TEST(Validate, SaysWhichRowsItLeavesOut) {
  const Scratch scratch;
  write("runs.csv", "```\ntrust," + runs_header + row("good,a,", 4, 8, 1, "1,,") +
                        row("god,a,", 4, 8, 1, "1,,") + row(",a,", 4, 8, 3, "1,,") + "```\n");
  const Exit exit = stepcast("validate runs.csv");
  EXPECT_THAT(exit.err, HasSubstr("runs.csv:4: rows with the trust 'god' are left out"));
  EXPECT_THAT(exit.err, HasSubstr("refused runs.csv:5: parallel.tp is 3"));
}

TEST(Calibrate, AFewSmallRunsPredictALargeOne) {
  // The real cluster's matmuls are a fifth slower than the preset's, and its NICs a third as fast.
  const std::vector<std::string> truth{"cluster.device.sustained_rate=0.62",
                                       "cluster.scale_out.efficiency=0.3",
                                       "software.dp_overlap=false"};
  const Scratch scratch;
  std::string table = runs_header;
  for (const auto& [layers, dp, tp] :
       std::vector<std::array<int, 3>>{{4, 8, 1}, {8, 4, 2}, {8, 16, 1}, {4, 64, 1}, {8, 16, 4}})
    table += row(",", layers, dp, tp,
                 fmt::format("{},,", predict_row(layers, dp, tp, truth).step_seconds));
  write("runs.csv", table);
  const Json errors =
      answer_of("calibrate runs.csv --set software.dp_overlap=false --out mine")["errors"][0];
  EXPECT_GT(errors["before_percent"], 15);
  EXPECT_LT(errors["after_percent"], 1);
  EXPECT_LT(errors["held_out_percent"], 3);

  write("large.yaml",
        "model: llama3-8b\ncluster: {base: mine/cluster.yaml}\nsoftware: mine/software.yaml\n"
        "training: {seq_len: 4096, global_batch: 64}\nparallel: {dp: 64, tp: 2}\n");
  const Json large = answer_of("run large.yaml");
  EXPECT_NEAR(large["step_time_s"].get<double>() / predict_row(32, 64, 2, truth).step_seconds, 1,
              0.03);
  EXPECT_EQ(large["evidence"], "runs");
  EXPECT_NEAR(
      answer_of("validate runs.csv --cluster mine/cluster.yaml --software mine/software.yaml")
          ["time_error_percent"]
              .get<double>(),
      errors["after_percent"].get<double>(), 1e-6);
}

/// Two nodes whose all-gather takes 150 us, and then 15/16 of the bytes at 120 GB/s.
double micros(double bytes) { return 150 + bytes * 15 / 16 / 120e3; }

std::string all_gather_log() {
  std::string log = "# Collective test starting: all_gather_perf\n# nThread 1 nGpus 1\n";
  for (int rank = 0; rank < 16; ++rank)
    log += fmt::format("# Rank {} Group 0 Pid 1 on n{} device 0\n", rank, rank / 8);
  log += "# size count type redop root time algbw busbw #wrong\n# (B)\n";
  for (int power = 10; power <= 32; ++power) {
    const double bytes = std::ldexp(1, power);
    const double rate = bytes / micros(bytes) / 1e3;
    log += fmt::format("\x1B[1;32m{:.0f} 1 float none -1 {:.1f} {:.2f} {:.2f} 0\x1B[0m\n", bytes,
                       micros(bytes), rate, rate * 15 / 16);
  }
  return log;
}

/// Of the cluster that was written to mine/, against that log.
double all_gather_ratio() {
  write("c.yaml", "cluster: mine/cluster.yaml");
  const Json found = answer_of("collective c.yaml --kind all_gather --ranks 16 --bytes 3GB");
  return 1e6 * found["time_s"].get<double>() / micros(3e9);
}

std::string matmuls_at(double tflops, const std::string& load = "") {
  std::string table = "m,n,k,time_us,load\n";
  for (const int m : {2048, 4096, 8192}) {
    for (const int n : {4096, 8192, 12288}) {
      for (const int k : {4096, 8192})
        table += fmt::format("{},{},{},{},{}\n", m, n, k, 2e-6 * m * n * k / tflops, load);
    }
  }
  return table;
}

Device written_device() {
  write("c.yaml", "cluster: mine/cluster.yaml\nsoftware: mine/software.yaml");
  return read_device(load_settings("c.yaml"));
}

double written_tflops() {
  return 2e-12 * std::pow(8192, 3) /
         in_seconds(kernel_time(MatmulShape{1, 8192, 8192, 8192}, written_device()));
}

/// A job on the files in mine/.
Json calibrated_job(const std::string& flags = "") {
  write("job.yaml",
        "model: {base: llama3-8b, layers: 4}\ncluster: {base: mine/cluster.yaml}\n"
        "software: mine/software.yaml\ntraining: {seq_len: 4096, global_batch: 64}\n"
        "parallel: {dp: 8}\n");
  return answer_of("run job.yaml " + flags);
}

double stated_error(const Json& run) {
  return run["step_time_high_s"].get<double>() / run["step_time_s"].get<double>() - 1;
}

TEST(Calibrate, LearnsAFabricFromNcclTests) {
  const Scratch scratch;
  write("nccl.txt", all_gather_log());
  expect_refusal("calibrate nccl.txt", "--cluster dgx-h100");
  const Json errors = answer_of("calibrate nccl.txt --cluster dgx-h100 --out mine")["errors"][0];
  EXPECT_GT(errors["before_percent"], 40);
  EXPECT_LT(errors["held_out_percent"], 5);
  EXPECT_NEAR(all_gather_ratio(), 1, 0.05);
}

TEST(Calibrate, ASlowNetworkIsNotBlamedOnTheNode) {
  const Scratch scratch;
  write("c.yaml", "cluster: {base: dgx-h100, scale_out: {efficiency: 0.5}}");
  std::string table = "collective,ranks,nodes,bytes,time_us\n";
  for (std::int64_t bytes = 1 << 20; bytes <= std::int64_t{1} << 33; bytes *= 2) {
    const Json timing =
        answer_of(fmt::format("collective c.yaml --kind all_reduce --ranks 16 --bytes {}B", bytes));
    table += fmt::format("all_reduce,16,2,{},{}\n", bytes, 1e6 * timing["time_s"].get<double>());
  }
  write("nccl.csv", table);
  answer_of("calibrate nccl.csv --cluster dgx-h100 --out mine");
  const Settings truth = load_settings("c.yaml");
  const Settings fitted = load_settings("c.yaml", {"cluster=mine/cluster.yaml"});
  EXPECT_NEAR(fitted.number("cluster.scale_out.efficiency"), 0.5, 0.03);
  EXPECT_EQ(fitted.text("cluster.scale_up.efficiency"), truth.text("cluster.scale_up.efficiency"));
}

TEST(Calibrate, RunsInOneNodeNarrowNoRange) {
  const Scratch scratch;
  std::string table = runs_header;
  for (const int layers : {1, 2, 3, 4, 5, 6})
    table += row(",", layers, 8, 1, fmt::format("{},,", predict_row(layers, 8, 1).step_seconds));
  write("runs.csv", table);
  EXPECT_THAT(stepcast("calibrate runs.csv --out mine").err, HasSubstr("no run uses the network"));
  EXPECT_GE(stated_error(calibrated_job()),
            stated_error(calibrated_job("--set software=megatron")) - 1e-9);
  EXPECT_GE(
      stated_error(calibrated_job("--set cluster=gb200-nvl72")),
      stated_error(calibrated_job("--set cluster=gb200-nvl72 --set software=megatron")) - 1e-9);
}

TEST(Calibrate, OddRowsAreNamedAndSpoilNothing) {
  const Scratch scratch;
  // It needs under half of the memory.
  write("runs.csv", runs_header + row(",", 4, 8, 1, ",,false"));
  EXPECT_THAT(stepcast("calibrate runs.csv --out mine").err,
              HasSubstr("runs.csv:2: it ran out of memory, but"));
  EXPECT_EQ(calibrated_job()["peak_memory_gib"],
            calibrated_job("--set software=megatron")["peak_memory_gib"]);

  write("runs.csv", "cluster.scale_out.bandwidth,nodes," + runs_header +
                        row(",1,,", 4, 8, 1, "1,,") + row("100 Gb/s,2,,", 4, 16, 1, "1000,,"));
  EXPECT_THAT(
      stepcast("calibrate runs.csv --out mine").err,
      testing::AllOf(HasSubstr("are ignored: nodes"), HasSubstr("runs.csv:3: its step time"),
                     HasSubstr("The written cluster has 100 Gb/s")));
  EXPECT_THAT(read("mine/cluster.yaml"), HasSubstr("100 Gb/s"));
  EXPECT_GT(stated_error(calibrated_job()), 10);

  write("runs.csv", "software.matmul_speed," + runs_header + row("0.9,,", 4, 8, 1, "1,,"));
  expect_refusal("calibrate runs.csv", "runs.csv:2: software.matmul_speed is one of the costs");
}

TEST(Calibrate, TimingsFarFromThePresetLoseItsRuns) {
  const Scratch scratch;
  for (const auto& [tflops, evidence] :
       {std::pair{650.0, "runs"}, {300.0, "device"}, {650e3, "none"}}) {
    write("gemm.csv", matmuls_at(tflops));
    answer_of("calibrate gemm.csv --cluster dgx-h100 --out mine");
    EXPECT_EQ(calibrated_job()["evidence"], evidence) << tflops;
  }
}

TEST(Calibrate, RunsLeaveAloneWhatTimingsMeasured) {
  const std::vector<std::string> sick{"cluster.scale_out.efficiency=0.03"};
  const Scratch scratch;
  write("nccl.txt", all_gather_log());
  write("gemm.csv", matmuls_at(650));
  std::string table = runs_header;
  for (const int dp : {8, 16, 32, 64})
    table += row(",", 8, dp, 1, fmt::format("{},,", predict_row(8, dp, 1, sick).step_seconds));
  write("runs.csv", table);
  EXPECT_THAT(stepcast("calibrate nccl.txt gemm.csv runs.csv --out mine").err,
              HasSubstr("the fit is poor: step time"));
  EXPECT_NEAR(all_gather_ratio(), 1, 0.05);
  write("c.yaml", "cluster: mine/cluster.yaml");
  const std::string with_runs = load_settings("c.yaml").text("cluster.device.sustained_rate");
  answer_of("calibrate gemm.csv --cluster dgx-h100 --out mine");
  EXPECT_EQ(load_settings("c.yaml").text("cluster.device.sustained_rate"), with_runs);
}

TEST(Calibrate, MatmulsAreSustainedUnlessCalledBursts) {
  const Scratch scratch;
  for (const double tflops : {400, 550, 650, 750}) {
    write("gemm.csv", matmuls_at(tflops));
    answer_of("calibrate gemm.csv --cluster dgx-h100 --out mine");
    EXPECT_NEAR(written_tflops() / tflops, 1, 0.02);
  }
  write("gemm.csv", matmuls_at(750, "burst"));
  answer_of("calibrate gemm.csv --cluster dgx-h100 --out mine");
  EXPECT_LT(written_tflops(), 720);
}

TEST(Calibrate, AdditionsGiveTheStreamingRate) {
  const Scratch scratch;
  // 1500 GB/s.
  const auto efficiency_from = [](const std::string& op) {
    write("add.csv",
          fmt::format("op,min_bytes,time_us\n{0},3e9,2000\n{0},6e9,4000\n{0},9e9,6000\n", op));
    answer_of("calibrate add.csv --cluster dgx-h100 --out mine");
    return written_device().rates.stream_efficiency;
  };
  for (const std::string op : {"add", "Add.", "aten::add_", "torch.ops.aten.add.Tensor"})
    EXPECT_NEAR(efficiency_from(op), 1500.0 / 3350, 0.02) << op;
  for (const std::string op : {"add_rms_norm", "gelu<bf16>"})
    EXPECT_GT(efficiency_from(op), 0.7) << op;
}

TEST(Calibrate, AGarbledAdditionIsNotTakenForAnotherOperator) {
  const Scratch scratch;
  for (const std::string op : {"<b>add</b>", "ａｄｄ"}) {
    write("add.csv", "op,min_bytes,time_us\naten::layer_norm,3e9,2000\n" + op + ",6e9,4000\n");
    EXPECT_THAT(refusal_of("calibrate add.csv --cluster dgx-h100"), HasSubstr("add.csv:3: op is"));
  }
}

TEST(Calibrate, OneRunIsMetAndItsSurpriseIsTheRange) {
  const double preset = predict_row(4, 8, 1).step_seconds;
  const std::string run = row(",", 4, 8, 1, fmt::format("{},,", 1.6 * preset));
  const Scratch scratch;
  // A repeat of a run is no test of it.
  for (const std::string& rows : {run, fmt::format("{0}{0}{0}{0}", run)}) {
    write("runs.csv", runs_header + rows);
    answer_of("calibrate runs.csv --out mine");
    const Json job = calibrated_job();
    EXPECT_NEAR(job["step_time_s"].get<double>() / preset, 1.6, 0.03);
    EXPECT_NEAR(stated_error(job), 0.6, 0.005);
  }
  // Nor is a second calibration.
  answer_of(
      "calibrate runs.csv --cluster mine/cluster.yaml --software mine/software.yaml --out mine");
  EXPECT_NEAR(stated_error(calibrated_job()), 0.6, 0.005);
}

TEST(Calibrate, WarnsOfWhatItCannotExplain) {
  const Scratch scratch;
  // Milliseconds in place of microseconds.
  write("gemm.csv", matmuls_at(650e3));
  const Exit exit = stepcast("calibrate gemm.csv --cluster dgx-h100");
  EXPECT_THAT(exit.err, HasSubstr("the fit is poor: matmul"));
  EXPECT_THAT(exit.err, HasSubstr("cluster.device.sustained_rate ended at its bound, 1,"));

  // No cost moves allocated memory, so the range has to hold it.
  const double memory = in_gib(predict_row(4, 8, 1).overall.memory.live.use.total());
  write("runs.csv", runs_header + row(",", 4, 8, 1, fmt::format(",{},", 1.5 * memory)));
  EXPECT_THAT(stepcast("calibrate runs.csv --out mine").err,
              HasSubstr("poor: memory is still 33%"));
  const Json job = calibrated_job();
  EXPECT_NEAR(job["peak_memory_high_gib"].get<double>() / job["peak_memory_gib"].get<double>(), 1.5,
              0.005);
}

TEST(Calibrate, ADeviceWithOtherRatesEarnsItsOwnEvidence) {
  const std::string command =
      "calibrate gemm.csv --cluster dgx-h100 --set cluster.device.flops.bf16=1200TFLOP/s --out "
      "mine";
  const Scratch scratch;
  write("gemm.csv", "m,n,k,time_us\n64,64,64,5\n");
  answer_of(command);
  EXPECT_EQ(calibrated_job()["evidence"], "none");
  write("gemm.csv", matmuls_at(800));
  answer_of(command);
  EXPECT_EQ(calibrated_job()["evidence"], "device");
  EXPECT_EQ(calibrated_job("--set software=megatron")["evidence"], "device");
}

TEST(Calibrate, ARowsSwitchesStayOutOfTheProfile) {
  const Scratch scratch;
  write("runs.csv", "software.attention," + runs_header + row("unfused,,", 4, 8, 1, "2,,"));
  answer_of("calibrate runs.csv --out mine");
  EXPECT_THAT(read("mine/software.yaml"), HasSubstr("attention: flash"));
}

TEST(Calibrate, LearnsADeviceOfOnesOwnFromMatmuls) {
  // Timed in long loops: 10 us, and then 55% of its 400 TFLOP/s.
  std::string table = "Device;M;N;K;Time us\n";
  for (const int m : {512, 2048, 8192, 16384}) {
    for (const int n : {1024, 4096, 12288}) {
      for (const int k : {2048, 4096, 8192})
        table += fmt::format("npu;{};{};{};{:.0f},5\n", m, n, k, 10 + 2.0 * m * n * k / 220e6);
    }
  }
  const Scratch scratch;
  write("gemm.csv", table + "other;8;8;8;1,5\n");
  write(
      "npu.yaml",
      "device: {name: npu, memory: 96 GiB, memory_bandwidth: 4 TB/s, flops: {bf16: 400 TFLOP/s}}");
  expect_refusal("calibrate gemm.csv --cluster npu.yaml", "Choose with --only: npu or other");
  const Json errors =
      answer_of("calibrate gemm.csv --cluster npu.yaml --only npu --out mine")["errors"][0];
  EXPECT_EQ(errors["count"], 36);
  EXPECT_LT(errors["held_out_percent"], 3);

  write("job.yaml",
        "model: llama3-8b\ntraining: {seq_len: 8192, global_batch: 1}\ncluster: mine/cluster.yaml");
  EXPECT_EQ(answer_of("run job.yaml --set cluster=npu.yaml")["evidence"], "none");
  EXPECT_EQ(answer_of("run job.yaml")["evidence"], "device");
  const Device device = read_device(load_settings("job.yaml"));
  EXPECT_NEAR(
      2 * 8192e3 * 8192 * 8.192 / in_seconds(kernel_time(MatmulShape{1, 8192, 8192, 8192}, device)),
      220e12, 9e12);
}

TEST(Calibrate, RefusesWhatItCannotUse) {
  const Scratch scratch;
  write("notes.txt", "hello");
  expect_refusal("calibrate notes.txt", "notes.txt: it is not the output of nccl-tests");
  write("runs.csv",
        runs_header + row("a,", 4, 8, 1, "1,,") + "a,,llama3-8b,4,dgx-a100,4096,64,8,1,1,,\n");
  expect_refusal("calibrate runs.csv", "runs.csv:3: cluster.name is 'dgx-a100' here");
  expect_refusal("calibrate runs.csv --software ideal", "nothing to fit");
  expect_refusal("calibrate runs.csv --presets --out configs", "needs kernel timings");
  write("gemm.csv", "dtype,m,n,k,time_us\nfp8,8,8,8,1\n");
  expect_refusal("calibrate gemm.csv --cluster dgx-a100", "gemm.csv:2: the timing is in fp8");
  expect_refusal("calibrate gemm.csv --cluster dgx-a100 --only a100", "no timing has the device");
  write("gemm.csv", matmuls_at(200, "long"));
  expect_refusal("calibrate gemm.csv --cluster dgx-a100", "gemm.csv:2: load is 'long'");
  write("gemm.csv", "m,n,time_us\n8,8,1\n");
  expect_refusal("calibrate gemm.csv --cluster dgx-a100", "gemm.csv:1: the column k is missing");
}

}  // namespace
}  // namespace stepcast::test
