#include <gmock/gmock.h>

#include <future>
#include <sstream>

#include "cli/progress.h"
#include "results/progress.h"

namespace stepcast::test {
namespace {

/// Tells when its text is first flushed.
class WatchedText : public std::stringbuf {
 public:
  void wait() { flushed_.get_future().wait(); }

 protected:
  int sync() override {
    std::call_once(once_, [&] { flushed_.set_value(); });
    return 0;
  }

 private:
  std::once_flag once_;
  std::promise<void> flushed_;
};

/// What a terminal or a log gets, if an answer follows the first line of progress.
std::string report_and_answer(bool redraws) {
  WatchedText text;
  std::ostream both(&text);
  {
    cli::Console console(both,
                         {{redraws, std::chrono::milliseconds(1), std::chrono::milliseconds(1)}});
    {
      const Activity activity("thinking");
      text.wait();
    }
    console.print(both, "answer\n");
  }
  return text.str();
}

TEST(Progress, WorkThatCountsNothingIsStillReportedAndTheLineIsErased) {
  EXPECT_THAT(report_and_answer(false),
              testing::MatchesRegex("(thinking, [^\n]* so far\n)+answer\n"));
  EXPECT_THAT(report_and_answer(true), testing::AllOf(testing::StartsWith("\r\x1b[Kthinking, "),
                                                      testing::EndsWith("far\r\x1b[Kanswer\n")));
}

TEST(Progress, TimeLeftComesFromThisAttemptAlone) {
  // 150 rows in 9 s leave 45 s for the other 750.
  EXPECT_EQ(progress_line({{"rows", 250, 1000, 100, 9, 9}}),
            "[#####...............] 250 of 1,000 rows, 45.0 s left");
  // The first of 4 took 10 s, and the second has had 5.
  EXPECT_THAT(progress_line({{"steps", 1, 4, 0, 15, 10}}), testing::EndsWith("25.0 s left"));
}

TEST(Progress, ShowsTheOutermostCountAndTheInnermostLastingWork) {
  const ActivityLog::Entry command{.what = "working", .seconds = 12};
  const ActivityLog::Entry routing{.what = "routing", .seconds = 11};
  const ActivityLog::Entry brief{.what = "passes", .total = 8, .seconds = 0.1};
  EXPECT_EQ(progress_line({}), "");
  EXPECT_EQ(progress_line({command, routing, brief}), "routing, 11.0 s so far");
  EXPECT_EQ(progress_line({command, {"rows", 0, 4, 0, 11.5}, {"tasks", 0, 4, 0, 11.5}}),
            "[....................] 0 of 4 rows, 11.5 s so far");
  EXPECT_EQ(progress_line({command, {"options", 0, 4, 0, 11.5}, routing}),
            "[....................] 0 of 4 options, 11.5 s so far; routing");
}

TEST(Progress, OnlyTheActivitiesOfItsOwnThreadAreKept) {
  const ActivityLog log;
  Activity rows("rows", 3);
  std::thread([&] {
    const Activity elsewhere("a row's passes");
    rows.count_one();
    EXPECT_EQ(log.entries().size(), 1);
  }).join();
  EXPECT_EQ(log.entries().at(0).done, 1);
}

}  // namespace
}  // namespace stepcast::test
