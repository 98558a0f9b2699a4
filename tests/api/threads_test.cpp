// Everything that uses threads gives the results of one thread. Only these tests run under TSan,
// so a new use of threads needs its case here.

#include <fmt/format.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <chrono>
#include <future>
#include <sstream>
#include <thread>

#include "cli/progress.h"
#include "core/parallel.h"
#include "results/progress.h"
#include "stepcast/stepcast.h"
#include "support/json_results.h"

namespace stepcast::test {
namespace {

using testing::HasSubstr;

class Threads : public testing::Test {
 protected:
  static constexpr int several = 4;

  /// As on a machine with that many cores, whatever this one has.
  template <class Work>
  static auto on_threads(int threads, const Work& work) {
    return tbb::task_arena(threads).execute(work);
  }

  /// Several threads go first, so that they are the ones to fill whatever is remembered.
  static nlohmann::json same_answer_of(const std::string& command) {
    const auto answer = [&] { return answer_of(command); };
    nlohmann::json together = on_threads(several, answer);
    EXPECT_EQ(together, on_threads(1, answer)) << command;
    return together;
  }

 private:
  tbb::global_control allowed_{tbb::global_control::max_allowed_parallelism, several};
  Scratch scratch_;
};

// Without this, the other tests might compare one thread with one thread.
TEST_F(Threads, ReallyRunSideBySide) {
  std::atomic<int> arrived = 0;
  std::vector<int> met(several);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  const auto meet = [&](int index) {
    ++arrived;
    while (arrived < several && std::chrono::steady_clock::now() < deadline)
      std::this_thread::yield();
    met[index] = arrived;
  };
  on_threads(several, [&] { for_each_index(several, meet); });
  EXPECT_THAT(met, testing::Each(several));
}

TEST_F(Threads, DoEachIndexOnceAndPassOnTheLowestFailure) {
  std::vector<int> calls(200);
  const auto work = [&](int index) {
    ++calls[index];
    if (index % 50 == 49) throw std::runtime_error(std::to_string(index));
  };
  EXPECT_THAT([&] { on_threads(several, [&] { for_each_index(length(calls), work, 3); }); },
              testing::ThrowsMessage<std::runtime_error>(testing::StrEq("49")));
  EXPECT_THAT(calls, testing::Each(1));
}

// Rows that differ only in their pipeline or batch have the same modules. The first keys vary the
// slowest, and threads take rows far apart, so they need each module at about the same time.
TEST_F(Threads, SweepRowsThatShareModules) {
  write("job.yaml", small_job + R"(sweep:
  parallel.pp: [1, 2]
  training.global_batch: [8, 16]
  parallel.tp: [1, 2, 3]
  training.recompute: [none, full])");
  const auto statuses = column_of<std::string>(same_answer_of("sweep job.yaml"), "status");
  EXPECT_EQ(std::ranges::count(statuses, "ok"), 16);
  EXPECT_EQ(std::ranges::count(statuses, "invalid"), 8);  // 3 does not divide 32 heads.
}

TEST_F(Threads, SweepExpertsAndNetworksIntoOneJournal) {
  write("job.yaml", small_job + R"(sweep:
  parallel.pp: [1, 2]
  model.base: [llama3-8b, mixtral-8x7b]
  simulation.network: [analytic, flow])");
  on_threads(several, [] { answer_of("sweep job.yaml --jobs 3 --out three"); });
  answer_of("sweep job.yaml --jobs 1 --out one");
  EXPECT_EQ(read("three/results.csv"), read("one/results.csv"));
  EXPECT_THAT(read("three/results.csv"), testing::Not(HasSubstr("invalid")));
  EXPECT_EQ(std::ranges::count(read("three/sweep.journal"), '\n'), 1 + 8);
}

TEST_F(Threads, Search) {
  write("job.yaml", small_job + R"(search:
  parallel: {tp: [1, 2], pp: [1, 2], zero: [1, 3]}
  training.micro_batch: [1, 2])");
  EXPECT_EQ(same_answer_of("search job.yaml")["results"].size(), 5);
}

TEST_F(Threads, SearchAndPlace) {
  write("job.yaml", small_job + R"(cluster.scale_up.size: 4
parallel: {tp: 2, pp: 2, sp: 1, zero: 1, sequence_parallel: true}
training.micro_batch: 1
training.recompute: none
search: {parallel.schedule: [1f1b, gpipe]})");
  EXPECT_EQ(same_answer_of("search job.yaml --place --top 2")["results"].size(), 2);
}

TEST_F(Threads, Compare) {
  write("job.yaml", small_job + R"(training.tokens: 1B
parallel: {tp: 2, pp: 1, sp: 1, zero: 1}
compare: [dgx-a100, dgx-h100])");
  EXPECT_THAT(column_of<std::string>(same_answer_of("compare job.yaml"), "status"),
              testing::ElementsAre("ok", "ok"));
  // With a folder, the options share a journal.
  on_threads(several,
             [] { EXPECT_EQ(answer_of("compare job.yaml --out saved")["results"].size(), 2); });
}

TEST_F(Threads, Shard) {
  write("job.yaml", small_job);
  EXPECT_EQ(same_answer_of("shard job.yaml --set cluster.devices=2")["status"], "ok");
}

TEST_F(Threads, Partition) {
  write("net_nodes.csv", read(STEPCAST_SOURCE_DIR "/tests/fixtures/profiles/net_nodes.csv"));
  write("net_edges.csv", read(STEPCAST_SOURCE_DIR "/tests/fixtures/profiles/net_edges.csv"));
  // Speeds are measured for 64 receivers at a time.
  for (const char* size : {"--devices 4", "--stages 2 --replicas 36"}) {
    const nlohmann::json answer =
        same_answer_of(fmt::format("partition net_nodes.csv --cluster dgx-h100 {}", size));
    EXPECT_EQ(answer["assignment"].size(), 4);
  }
}

TEST_F(Threads, ValidateAndCalibrate) {
  write("runs.csv",
        "model.base,model.layers,cluster.base,training.seq_len,training.global_batch,parallel.dp,"
        "measured.step_time_s,measured.peak_reserved_gib\n"
        "llama3-8b,1,dgx-h100,2048,8,8,0.05,14\n"
        "llama3-8b,2,dgx-h100,2048,8,8,0.06,16\n"
        "llama3-8b,2,dgx-h100,2048,16,16,0.09,15\n");
  EXPECT_EQ(same_answer_of("validate runs.csv")["runs"], 3);
  const nlohmann::json errors = same_answer_of("calibrate runs.csv")["errors"][0];
  EXPECT_LT(errors["after_percent"], errors["before_percent"]);
}

TEST_F(Threads, OfTheLibrarysUser) {
  write("job.yaml", small_job);
  const auto with_tp = [](int tp) {
    return run("job.yaml", {"parallel.tp=" + std::to_string(tp)}).numbers;
  };
  std::multimap<int, std::future<std::map<std::string, double>>> calls;
  for (const int tp : {1, 2, 1, 2}) calls.emplace(tp, std::async(std::launch::async, with_tp, tp));
  for (auto& [tp, call] : calls) {
    const std::map<std::string, double> numbers = call.get();
    EXPECT_EQ(numbers, with_tp(tp));
    EXPECT_EQ(numbers.at("tp"), tp);
  }
}

TEST_F(Threads, ProgressIsReadWhileOthersCountAndNeverCutsALine) {
  std::ostringstream err;
  {
    using std::chrono::milliseconds;
    cli::Console console(err, {{false, milliseconds(0), milliseconds(1)}});
    for (int round = 0; round < 3; ++round) {
      on_threads(several, [] {
        for_each_index(8, [](int) { std::this_thread::sleep_for(milliseconds(1)); });
      });
      console.print(err, fmt::format("round {}\n", round));
    }
  }
  for (const char* line : {"round 0\n", "round 1\n", "round 2\n"})
    EXPECT_THAT(err.str(), HasSubstr(line));
}

TEST_F(Threads, AWatchedLoopStopsOnEveryThreadWhenItsWatcherThrows) {
  const int cores = tbb::this_task_arena::max_concurrency();
  std::atomic<int> started = 0;
  const auto endless = [&](int) {
    ++started;
    while (true) throw_if_cancelled();
  };
  const auto watched = [&] {
    watch([&] { for_each_index(several, endless); },
          [&](const std::vector<ActivityLog::Entry>&) {
            if (started >= std::min(several, cores)) throw std::range_error("enough");
          });
  };
  EXPECT_THROW(watched(), std::range_error);
}

}  // namespace
}  // namespace stepcast::test
