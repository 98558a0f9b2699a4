#include <fmt/format.h>

#include <random>

#include "formats/gzip.h"
#include "support/json_results.h"
#include "support/kineto.h"

namespace stepcast::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> causes_in(const nlohmann::json& answer) {
  std::vector<std::string> names;
  for (const nlohmann::json& cause : answer["causes"]) names.push_back(cause["cause"]);
  return names;
}

void expect_ms(const nlohmann::json& seconds, double expected, double tolerance = 1e-3) {
  EXPECT_NEAR(1e3 * seconds.get<double>(), expected, tolerance);
}

TEST(Diagnose, SplitsAStepAsByHand) {
  const Scratch scratch;
  write("t.json", data_parallel_trace().text());
  const auto answer = answer_of("diagnose t.json");
  EXPECT_EQ(answer["steps"], 2);
  expect_ms(answer["step_time_s"], 10);
  expect_ms(answer["compute_s"], 6);
  expect_ms(answer["exposed_comm_s"], 3);
  expect_ms(answer["idle_s"], 1);
  expect_ms(answer["kinds"][0]["measured_s"], 4);
  EXPECT_NEAR(answer["matmuls"][0]["flops_per_s"].get<double>(), 2 * std::pow(8192, 3) / 4e-3, 1e9);
  EXPECT_NEAR(answer["collectives"][0]["bus_bytes_per_s"].get<double>(), 0x1p29 * 2 * 7 / 8 / 4e-3,
              1e6);
  // An H100 needs under 2 ms for that matmul, and about 2 for that all-reduce.
  EXPECT_THAT(causes_in(answer),
              testing::UnorderedElementsAre("slow_kernels", "slow_network", "data_wait"));
  EXPECT_EQ(answer["warnings"].size(), 0);
}

TEST(Diagnose, ReadsATraceAsPeopleSaveIt) {
  const Scratch scratch;
  const std::string text = data_parallel_trace().text();
  write("t.json", text);
  write("packed", gzip(text));
  write("saved.json", "\xef\xbb\xbf" + nlohmann::json::parse(text).dump(2) + "\r\n");
  for (const char* file : {"packed", "saved.json"})
    EXPECT_EQ(stepcast(fmt::format("diagnose {}", file)).out, stepcast("diagnose t.json").out)
        << file;
}

TEST(Diagnose, SaysWhichSettingWouldGiveMore) {
  const Scratch scratch;
  KinetoTrace bare;
  bare.add("kernel", "sm90_gemm", 0, 300, {{"stream", 7}});
  bare.add("kernel", "ncclDevKernel_AllReduce", 400, 100, {{"stream", 8}});
  write("t.json", bare.text());
  const auto answer = answer_of("diagnose t.json");
  expect_ms(answer["step_time_s"], 0.5);
  expect_ms(answer["idle_s"], 0.1);
  EXPECT_THAT(answer["warnings"].dump(),
              AllOf(HasSubstr("record_shapes=True"), HasSubstr("`schedule`"),
                    HasSubstr("ProfilerActivity.CPU")));
}

TEST(Diagnose, NamesWhatABadFileIs) {
  const Scratch scratch;
  const std::string text = data_parallel_trace().text();
  KinetoTrace of_host;
  of_host.step(0, 10);
  const std::vector<std::pair<std::string, std::string>> cases{
      {text.substr(0, text.size() / 2), "a trace that is cut short"},
      {gzip(text).substr(0, 300), "gzip data that is cut short"},
      {"", "it is empty"},
      {R"({"traceEvents": [{"ph": "X", "cat": "kernel", "ts": "5"}]})", "times are in quotes"},
      {of_host.text(), "ProfilerActivity.CUDA"},
      {R"({"model_type": "llama"})", "a Hugging Face config"},
      {"\nmodel: a\ntraining: b\ncluster: c", "a config of Stepcast"},
      {R"({"a": )" + std::string(1000, '['), "nested too deeply"}};
  for (const auto& [content, message] : cases) {
    write("t.json", content);
    EXPECT_THAT(refusal_of("diagnose t.json"), AllOf(HasSubstr("t.json"), HasSubstr(message)));
  }
  EXPECT_THAT(refusal_of("diagnose absent.json"), HasSubstr("cannot read absent.json"));
  write("t.json", text);
  EXPECT_THAT(refusal_of("diagnose t.json t.json"), HasSubstr("Give each rank of one job once"));
  EXPECT_THAT(refusal_of("diagnose t.json --config llama3-70b"), HasSubstr("it has 512 ranks"));
}

TEST(Diagnose, FindsTheRankThatOthersWaitFor) {
  const Scratch scratch;
  for (const int rank : {0, 1, 2}) {
    KinetoTrace trace(rank, 3);
    // Rank 1 launches 3 ms late.
    const double late = rank == 1 ? 3000 : 0;
    for (const double start : {0, 5000, 10'000, 15'000}) {
      trace.step(start, 5000);
      trace.kernel("work", start + late, start + late, 1900);
      trace.all_reduce(1 << 20, start + late + 10, start + late + 1900, 3100 - late);
    }
    write(fmt::format("{}.json", rank), trace.text());
  }
  const auto answer = answer_of("diagnose 0.json 1.json 2.json");
  EXPECT_EQ(answer["slowest_rank"], 1);
  expect_ms(answer["ranks"][0]["wait_s"], 3);
  EXPECT_EQ(causes_in(answer).at(0), "straggler");
}

TEST(Diagnose, WritesAPlotAndAReportInWhichNamesStayText) {
  const Scratch scratch;
  std::string text = data_parallel_trace().text();
  write("t.json", text.replace(text.find("NVIDIA"), 6, "<b>"));
  ASSERT_EQ(stepcast("diagnose t.json --plot a.svg --report a.html").status, 0);
  EXPECT_THAT(read("a.svg"), HasSubstr("exposed communication"));
  EXPECT_THAT(read("a.html"),
              AllOf(HasSubstr("Waiting for data: 1.000 ms"), testing::Not(HasSubstr("<b>"))));
  write("a.html", "mine");
  EXPECT_THAT(refusal_of("diagnose t.json --report a.html"), HasSubstr("would be lost"));
}

/// A job on 16 devices whose gradients overlap, and matter.
std::string healthy_job(std::mt19937& random) {
  const auto any = [&](const std::vector<std::string>& values) {
    return values[random() % values.size()];
  };
  std::string job = any({"model: {base: llama3-8b, layers: 4, vocab: 16000}\n",
                         "model: {base: llama3-70b, layers: 4, vocab: 16000}\n",
                         "model: {base: mixtral-8x7b, layers: 4}\nparallel.ep: 4\n"});
  job += "cluster: {devices: 16, base: " + any({"dgx-h100", "dgx-a100", "dgx-b200"}) + "}\n";
  job += any({"parallel.zero: 1\n", "parallel.zero: 3\n", "parallel.tp: 2\n", "parallel.pp: 2\n",
              "parallel: {tp: 2, pp: 2, schedule: interleaved}\n"});
  job += "training.global_batch: " + any({"16", "32"}) + "\n";
  return job + "training.seq_len: " + any({"4096", "8192"}) + "\n";
}

/// Ever stronger faults of one kind.
std::vector<std::vector<std::string>> faults_of(const std::string& cause, double step,
                                                std::mt19937& random) {
  std::vector<std::vector<std::string>> all;
  const auto device = random() % 16;
  for (const double factor : {1.3, 1.7, 2.5, 4.0, 8.0, 16.0}) {
    const std::map<std::string, std::string> keys{
        {"slow_network", fmt::format("cluster.scale_out.efficiency={}", 0.9 / factor)},
        {"straggler",
         fmt::format("cluster.degraded=[{{devices: [{}], compute: {}}}]", device, 1 / factor)},
        {"host_bound", fmt::format("software.launch_cost={} us", 100 * factor)},
        {"lost_overlap", "software.dp_overlap=false"},
        {"slow_kernels", fmt::format("software.matmul_speed={}", 1 / factor)},
        {"data_wait", fmt::format("software.step_overhead={} s", (factor - 1) * step)}};
    all.push_back({"--set", keys.at(cause)});
  }
  return all;
}

TEST(Diagnose, NamesAPlantedCauseFirstAndNoneInAHealthyJob) {
  const Scratch scratch;
  const char* wanted = std::getenv("STEPCAST_PLANTED_JOBS");
  std::map<std::string, std::pair<int, int>> found_of_planted;
  for (int seed = 0; seed < (wanted != nullptr ? std::stoi(wanted) : 10); ++seed) {
    std::mt19937 random(seed);
    const std::string job = healthy_job(random);
    write("job.yaml", job);
    // Even a healthy cluster differs a little from its model.
    const double step = answer_of("run job.yaml")["step_time_s"];
    answer_of(
        "run job.yaml --trace t.json --set simulation.jitter=0.005 --set "
        "software.elementwise_speed=0.82");
    EXPECT_THAT(causes_in(answer_of("diagnose t.json --config job.yaml")), ElementsAre()) << job;
    for (const char* cause :
         {"slow_network", "straggler", "host_bound", "lost_overlap", "slow_kernels", "data_wait"}) {
      // The weakest fault that costs a tenth is planted.
      for (const std::vector<std::string>& fault : faults_of(cause, step, random)) {
        if (answer_of("run job.yaml", fault)["step_time_s"] < 1.1 * step) continue;
        answer_of("run job.yaml --trace t.json", fault);
        const std::vector<std::string> named =
            causes_in(answer_of("diagnose t.json --config job.yaml"));
        const bool is_first = !named.empty() && named.front() == cause;
        found_of_planted[cause].first += is_first ? 1 : 0;
        ++found_of_planted[cause].second;
        if (!is_first)
          fmt::print("{}{} gives {}\n", job, fault.back(), testing::PrintToString(named));
        break;
      }
    }
  }
  EXPECT_EQ(found_of_planted.size(), 6);
  for (const auto& [cause, counts] : found_of_planted) {
    fmt::print("{}: {} of {}\n", cause, counts.first, counts.second);
    EXPECT_GE(counts.first, 0.9 * counts.second) << cause;
  }
}

TEST(Diagnose, OfATimelineGivesTheRunsStep) {
  const Scratch scratch;
  for (const char* layout : {"parallel.tp: 2", "parallel: {pp: 2, schedule: zb-v}"}) {
    write("job.yaml", small_job + layout);
    const double step = answer_of("run job.yaml --trace t.json")["step_time_s"];
    expect_ms(answer_of("diagnose t.json")["step_time_s"], 1e3 * step);
  }
}

TEST(Diagnose, MeetsThePublishedFiguresOfRealTraces) {
  const std::filesystem::path folder = STEPCAST_SOURCE_DIR "/../shared/reference/kineto";
  if (!exists(folder)) GTEST_SKIP() << folder << " is absent.";
  // The step, compute, exposed communication and idle in ms, from the README there.
  const std::map<std::string, std::array<double, 4>> published{
      {"nanogpt-h100x8-sync-at-step-rank0", {61.01, 56.97, 2.94, 1.10}},
      {"nanogpt-h100x8-sync-in-hooks-rank0", {60.28, 57.05, 2.12, 1.11}},
      {"nanogpt-h100x8-dec-rank0", {44.40, 30.25, 12.07, 2.09}},
      {"nanogpt-h100x8-dec-rank7", {45.15, 30.01, 14.14, 0.99}},
      {"qwen0.5b-h100-forward", {34.89, 31.91, 0, 2.99}},
      {"qwen0.5b-mi300x-forward", {33.13, 29.74, 0, 3.39}}};
  constexpr std::array fields{"step_time_s", "compute_s", "exposed_comm_s", "idle_s"};
  for (const auto& [name, figures] : published) {
    SCOPED_TRACE(name);
    const std::string path = folder / (name + ".json.gz");
    for (const auto& answer : {answer_of("diagnose", {path}), answer_of("replay", {path})}) {
      for (std::size_t index = 0; index < fields.size(); ++index)
        expect_ms(answer[fields.at(index)], figures.at(index), figures[0] / 100);
      EXPECT_LT(answer.value("unexplained_wait_s", 0.0), 1e-3 * figures[0] / 100);
    }
  }
  const std::string of_job = folder / "nanogpt-h100x8-dec-rank";
  expect_ms(answer_of("replay", {of_job + "0.json.gz", of_job + "7.json.gz"})["step_time_s"],
            (44.40 + 45.15) / 2, 0.45);
  expect_ms(answer_of("replay --cluster mi300x",
                      {folder / "qwen0.5b-h100-forward.json.gz"})["step_time_s"],
            33.13, 3.3);
}

/// Steps of 10 ms on rank 0 of 8: a kernel, and then a wait of 4 ms in one call.
KinetoTrace waiting_in(const char* collective, int elements, int steps = 4) {
  KinetoTrace trace(0, 8);
  for (int step = 0; step < steps; ++step) {
    const double start = 10'000.0 * step;
    trace.step(start, 10'000);
    trace.kernel("work", start, start, 5000);
    trace.kernel("ncclDevKernel", start + 10, start + 5000, 4000, 20,
                 {{"Collective name", collective},
                  {"In msg nelems", elements},
                  {"Group size", 8},
                  {"dtype", "Float"}});
  }
  return trace;
}

TEST(Diagnose, AWaitInAReceiveOrABarrierIsNoSlowNetwork) {
  const Scratch scratch;
  for (const auto& [collective, elements] : {std::pair{"recv", 1 << 22}, {"allreduce", 1}}) {
    write("t.json", waiting_in(collective, elements).text());
    EXPECT_THAT(causes_in(answer_of("diagnose t.json")),
                testing::Not(testing::Contains("slow_network")));
    expect_ms(answer_of("replay t.json --set cluster.scale_up.bandwidth=225GB/s")["exposed_comm_s"],
              4, 0.1);
  }
  expect_ms(answer_of("replay t.json --set cluster.devices=1024")["exposed_comm_s"], 4, 0.2);
}

TEST(Diagnose, ACollectivesRateIsMeasuredEvenIfItMostlyWaits) {
  const Scratch scratch;
  write("t.json", waiting_in("allreduce", 1000).text());
  EXPECT_NEAR(answer_of("diagnose t.json")["collectives"][0]["bus_bytes_per_s"].get<double>(),
              4000.0 * 2 * 7 / 8 / 4e-3, 10);
}

TEST(Diagnose, AGroupOfUnknownRanksIsNotTakenToBeInOneNode) {
  const Scratch scratch;
  // 64 MiB in 4 ms is slow within a node, and sound between two.
  for (const auto& [ranks, is_slow] :
       {std::pair{"[0, 1, 2, 3]", true}, {"[0, 1, 8, 9]", false}, {"[]", false}}) {
    KinetoTrace trace(0, 16);
    trace.kernel("ncclDevKernel", 0, 0, 4000, 20,
                 {{"Collective name", "allreduce"},
                  {"In msg nelems", 1 << 24},
                  {"Group size", 4},
                  {"dtype", "Float"},
                  {"Process Group Ranks", ranks}});
    write("t.json", trace.text());
    const auto answer = answer_of("diagnose t.json");
    EXPECT_EQ(causes_in(answer).size(), is_slow ? 1 : 0) << ranks;
    EXPECT_EQ(answer["warnings"].dump().find("not evenly spaced") == std::string::npos, is_slow);
  }
}

TEST(Diagnose, LeavesOutAKernelWithoutATime) {
  const Scratch scratch;
  auto trace = nlohmann::json::parse(data_parallel_trace().text());
  // The clock has run for an hour, and the third step's matmul has the time 0.
  int matmuls = 0;
  for (nlohmann::json& event : trace["traceEvents"]) {
    const bool is_lost = event["name"] == "nvjet_tst_128x128" && ++matmuls == 3;
    event["ts"] = is_lost ? 0 : event["ts"].get<double>() - 6e12 + 3.6e9;
  }
  write("t.json", trace.dump());
  expect_ms(answer_of("diagnose t.json")["step_time_s"], 10);
}

TEST(Diagnose, SaysHowMuchOfTheMatmulsHasNoShape) {
  const Scratch scratch;
  KinetoTrace trace;
  trace.matmul(4096, 0, 0, 200);
  trace.kernel("nvjet_qqtst_128x128", 10, 200, 600);
  write("t.json", trace.text());
  EXPECT_THAT(stepcast("diagnose t.json").err, HasSubstr("75% of its matmuls' time has no shapes"));
}

TEST(Diagnose, TwoStepsIncludeTheGapBetweenThem) {
  const Scratch scratch;
  write("t.json", waiting_in("allreduce", 1, 2).text());
  expect_ms(answer_of("diagnose t.json")["step_time_s"], 10);
  write("t.json", waiting_in("allreduce", 1, 1).text());
  EXPECT_THAT(stepcast("diagnose t.json").err, HasSubstr("it has one step"));
}

TEST(Diagnose, TellsASlowDeviceWithoutShapesAndRefusesAnotherRun) {
  const Scratch scratch;
  const auto record = [](int rank, double work, double step) {
    KinetoTrace trace(rank, 3);
    for (const double start : {0.0, step, 2 * step, 3 * step}) {
      trace.step(start, step);
      trace.kernel("work", start, start, work);
      trace.all_reduce(1 << 20, start + 10, start + work, step - work);
    }
    write(fmt::format("{}.json", rank), trace.text());
  };
  for (const int rank : {0, 1, 2}) record(rank, rank == 2 ? 5000 : 4000, 5030);
  EXPECT_THAT(stepcast("diagnose 0.json 1.json 2.json").out,
              HasSubstr("The kernels of rank 2 take 25% longer"));
  record(1, 4000, 7000);
  EXPECT_THAT(refusal_of("diagnose 0.json 1.json"), HasSubstr("not of one run"));
}

TEST(Diagnose, MarksAMatmulThatNeverRunsAlone) {
  const Scratch scratch;
  stepcast("run llama3-8b --set model.layers=4 --trace t.json");
  // It opens each layer's backward pass, as the next layer's weights are gathered.
  const std::string text = stepcast("diagnose t.json --cluster dgx-h100").out;
  EXPECT_THAT(text, HasSubstr("8192 x 14336 x 4096 bf16, beside collectives"));
  EXPECT_THAT(text, HasSubstr("8192 x 28672 x 4096 bf16  "));
}

}  // namespace
}  // namespace stepcast::test
