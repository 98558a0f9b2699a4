// Replays of the profiler's traces, whose rebuilt dependencies show once times change.

#include "support/json_results.h"
#include "support/kineto.h"

namespace stepcast::test {
namespace {

using testing::HasSubstr;

double replayed_ms(const std::string& flags = "") {
  return 1e3 * answer_of("replay t.json" + flags)["step_time_s"].get<double>();
}

double all_reduce_ms(const std::string& flags) {
  write("cluster.yaml", "cluster: dgx-h100");
  return 1e3 *
         answer_of("collective cluster.yaml --kind all_reduce --bytes 512MiB" + flags)["time_s"]
             .get<double>();
}

TEST(KinetoReplay, FasterMemoryShortensOnlyWhatIsOnTheCriticalPath) {
  const Scratch scratch;
  write("t.json", data_parallel_trace().text());
  EXPECT_NEAR(replayed_ms(), 10, 1e-3);
  // The optimizer's 1 ms halves. The norm's is hidden, and the host's wait for the device shrinks.
  EXPECT_NEAR(replayed_ms(" --set cluster.device.memory_bandwidth=6700GB/s"), 9.5, 0.01);
  EXPECT_NEAR(replayed_ms(" --set cluster.device.memory_bandwidth=6700GB/s --compute recorded"), 10,
              1e-3);
}

TEST(KinetoReplay, MoreRanksLengthenTheCollectiveThatTheOptimizerWaitsFor) {
  const Scratch scratch;
  write("t.json", data_parallel_trace().text());
  const double factor = all_reduce_ms(" --ranks 64") / all_reduce_ms(" --ranks 8");
  ASSERT_GT(factor, 1.1);
  EXPECT_NEAR(replayed_ms(" --set cluster.devices=64"), 6 + 4 * factor, 0.01);
}

TEST(KinetoReplay, AKernelWaitsForACollectiveOnlyIfTheTraceSaysSo) {
  const Scratch scratch;
  // The all-reduce ends 2 ms before the last kernel starts, so its time doesn't tell.
  const auto with_wait = [](const char* kind) {
    KinetoTrace trace(0, 8);
    trace.step(0, 6000);
    trace.kernel("first", 0, 0, 1000);
    trace.all_reduce(1 << 28, 10, 1000, 2000);
    trace.kernel("second", 20, 1000, 4000);
    const int recorded = trace.calls();
    if (kind != std::string_view("none")) trace.host_call("cudaStreamWaitEvent", 30);
    if (kind == std::string_view("stated")) {
      trace.add("cuda_sync", "Stream Wait Event", 30, 0,
                {{"correlation", trace.calls()},
                 {"stream", 7},
                 {"wait_on_stream", 20},
                 {"wait_on_cuda_event_record_corr_id", recorded}});
    }
    trace.kernel("last", 40, 5000, 1000);
    trace.kernel("after", 50, 6000, 20'000);
    write("t.json", trace.text());
    return replayed_ms(" --set cluster.scale_up.bandwidth=100GB/s");
  };
  const double slower = 2 * all_reduce_ms(" --ranks 8 --set cluster.scale_up.bandwidth=100GB/s") /
                        all_reduce_ms(" --ranks 8");
  EXPECT_NEAR(with_wait("none"), 26, 0.01);
  for (const char* kind : {"bare", "stated"})
    EXPECT_NEAR(with_wait(kind), 1 + slower + 21, 0.01) << kind;
}

TEST(KinetoReplay, AHostBoundStepGainsNothingFromAFasterDevice) {
  const Scratch scratch;
  KinetoTrace trace;
  for (int step = 0; step < 4; ++step) {
    trace.step(1000.0 * step, 1000);
    for (int kernel = 0; kernel < 10; ++kernel) {
      const double launch = 1000.0 * step + 100 * kernel;
      trace.kernel("add", launch, launch + 5, 40);
    }
  }
  write("t.json", trace.text());
  EXPECT_NEAR(replayed_ms(" --cluster dgx-b200"), 1, 1e-3);
  EXPECT_EQ(answer_of("diagnose t.json")["causes"][0]["cause"], "host_bound");
}

/// Steps of 6 ms. Rank 1 computes for 5 ms and the others for 2, and then all reduce for 1 ms.
void write_uneven_ranks() {
  for (const int rank : {0, 1, 2}) {
    KinetoTrace trace(rank, 3);
    // Each file's times count from its first event.
    trace.add("cpu_op", "aten::empty", -700.0 * rank, 1);
    const double work = rank == 1 ? 5000 : 2000;
    for (const double start : {0, 6000, 12'000, 18'000}) {
      trace.step(start, 6000);
      trace.kernel("work", start, start, work);
      trace.all_reduce(1 << 20, start + 10, start + work, 6000 - work);
      trace.host_call("cudaDeviceSynchronize", start + 20, 5980);
    }
    write(std::to_string(rank) + ".json", trace.text());
  }
}

TEST(KinetoReplay, SeveralRanksWaitForTheSlowestAsItIsOnTheNewCluster) {
  const Scratch scratch;
  write_uneven_ranks();
  const auto recorded = answer_of("replay 0.json 1.json 2.json");
  EXPECT_NEAR(recorded["step_time_s"].get<double>(), 6e-3, 1e-6);
  EXPECT_NEAR(recorded["exposed_comm_s"].get<double>(), (4e-3 + 1e-3 + 4e-3) / 3, 1e-6);
  // Twice the memory's rate halves the slowest rank's 5 ms.
  const std::string faster = " --set cluster.device.memory_bandwidth=6700GB/s";
  for (const std::string replay : {"replay 0.json 1.json 2.json", "replay 2.json 1.json"})
    EXPECT_NEAR(answer_of(replay + faster)["step_time_s"].get<double>(), 3.5e-3, 1e-5);
  // Without that rank, only the others' own 2 ms halve.
  EXPECT_NEAR(answer_of("replay 0.json 2.json" + faster)["step_time_s"].get<double>(), 5e-3, 1e-5);
  EXPECT_THAT(refusal_of("replay 0.json 0.json"), HasSubstr("Give each rank of one job once"));
  EXPECT_THAT(refusal_of("replay 0.json 1.json --set cluster.devices=1"),
              HasSubstr("traces of 2 ranks"));
}

TEST(KinetoReplay, CollectivesThatOverlapOnAStreamMakeNoCycle) {
  const Scratch scratch;
  for (const int rank : {0, 1}) {
    KinetoTrace trace(rank, 2);
    // Both launch the same two calls, but the second starts first on rank 1.
    trace.all_reduce(1 << 20, 0, rank == 0 ? 100 : 200, rank == 0 ? 900 : 800);
    trace.all_reduce(1 << 20, 10, rank == 0 ? 200 : 100, rank == 0 ? 800 : 900);
    write(std::to_string(rank) + ".json", trace.text());
  }
  EXPECT_NEAR(answer_of("replay 0.json 1.json")["step_time_s"].get<double>(), 0.9e-3, 1e-6);
}

TEST(KinetoReplay, NamesAFileThatIsNoTrace) {
  const Scratch scratch;
  write("t.json", "");
  EXPECT_THAT(refusal_of("replay t.json"), HasSubstr("it is empty"));
  write("t.json", R"({"model_type": "llama"})");
  EXPECT_THAT(refusal_of("replay t.json"), HasSubstr("a Hugging Face config"));
  EXPECT_THAT(refusal_of("replay w.0.et w.1.et --cluster dgx-h100"), HasSubstr("up to the rank"));
}

TEST(KinetoReplay, RefusesWhatItCannotScale) {
  const Scratch scratch;
  std::string text = data_parallel_trace().text();
  write("t.json", text.replace(text.find("H100"), 4, "X900"));
  EXPECT_THAT(refusal_of("replay t.json --cluster mi300x"), HasSubstr("--recorded-on"));
  EXPECT_NEAR(replayed_ms(" --recorded-on dgx-a100 --cluster dgx-a100"), 10, 1e-3);
  text = data_parallel_trace().text();
  write("t.json", text.replace(text.find("\"world_size\":8"), 14, "\"world_size\":16"));
  EXPECT_THAT(refusal_of("replay t.json --set cluster.devices=32"),
              HasSubstr("among 8 of its 16 ranks"));
  EXPECT_THAT(refusal_of("replay t.json --sys-lines"), HasSubstr("is for Chakra traces"));
}

TEST(KinetoReplay, CalibrateTakesItsTimings) {
  const Scratch scratch;
  write("t.json", data_parallel_trace().text());
  ASSERT_EQ(stepcast("calibrate t.json --cluster dgx-h100 --out fit").status, 0);
  const auto error = [](const std::string& cluster) {
    return std::abs(answer_of("diagnose t.json --cluster " +
                              cluster)["collectives"][0]["expected_bus_bytes_per_s"]
                        .get<double>() -
                    0x1p29 * 2 * 7 / 8 / 4e-3);
  };
  EXPECT_LT(error("fit/cluster.yaml"), 0.7 * error("dgx-h100"));
}

}  // namespace
}  // namespace stepcast::test
