#include "workload/pipeline/schedule.h"

#include <gmock/gmock.h>

#include <numeric>

#include "core/error.h"
#include "support/property.h"
#include "workload/pipeline/stage_split.h"

namespace stepcast::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string text_of(const std::vector<Action>& actions) {
  std::string text;
  for (const Action& action : actions) text += action.text() + " ";
  return text;
}

void expect_refusal(const Schedule& schedule, const std::string& cause) {
  EXPECT_THAT([&] { check_schedule(schedule); }, ThrowsMessage<InputError>(HasSubstr(cause)));
}

TEST(Schedule, OneFOneBWarmsUpThenAlternates) {
  const Schedule schedule = make_schedule(ScheduleKind::one_f_one_b, 3, 4);
  EXPECT_EQ(text_of(schedule.stages[0]), "0F0 0F1 0F2 0B0 0F3 0B1 0B2 0B3 ");
  EXPECT_EQ(text_of(schedule.stages[2]), "2F0 2B0 2F1 2B1 2F2 2B2 2F3 2B3 ");
}

TEST(ScheduleProperty, EveryScheduleChecksAndHoldsTheKnownMicroBatches) {
  for_all([] {
    const int stages = draw(1, 12);
    const int micro_batches = draw(1, 20);
    const bool gpipe = draw_flag();
    const Schedule schedule = make_schedule(gpipe ? ScheduleKind::gpipe : ScheduleKind::one_f_one_b,
                                            stages, micro_batches);
    check_schedule(schedule);
    for (int stage = 0; stage < stages; ++stage) {
      int held = 0;
      int most = 0;
      for (const Action& action : schedule.stages[stage]) {
        held += action.kind == Action::Kind::forward ? 1 : -1;
        most = std::max(most, held);
      }
      RC_ASSERT(most == (gpipe ? micro_batches : std::min(stages - stage, micro_batches)));
    }
  });
}

TEST(ScheduleChecker, NamesWhatIsWrong) {
  const Schedule good = make_schedule(ScheduleKind::one_f_one_b, 2, 2);
  Schedule bad = good;
  bad.stages[1].pop_back();
  expect_refusal(bad, "lacks the pass 1I1");

  bad = good;
  bad.stages[0].push_back({Action::Kind::weight_gradient, 0, 0});
  expect_refusal(bad, "has the pass 0W0 twice");

  bad = good;
  bad.stages[0][0].chunk = 1;
  expect_refusal(bad, "gives stage 0 the pass 1F0");

  // Stage 0 wants a gradient before it sends the activation that stage 1 wants first.
  bad = good;
  std::swap(bad.stages[0][1], bad.stages[0][2]);
  std::swap(bad.stages[1][1], bad.stages[1][2]);
  expect_refusal(bad, "Stage 0 waits at 0B0 for 1I0. Stage 1 waits at 1F1 for 0F1.");
}

TEST(ScheduleChecker, TakesSplitBackwardPassesAndSeveralChunksAStage) {
  using Kind = Action::Kind;
  Schedule v_shape{1, {0, 1, 0}, {{}, {{Kind::forward, 0, 1}, {Kind::backward, 0, 1}}}};
  v_shape.stages[0] = {{Kind::forward, 0, 0},
                       {Kind::forward, 0, 2},
                       {Kind::input_gradient, 0, 2},
                       {Kind::backward, 0, 0},
                       {Kind::weight_gradient, 0, 2}};
  EXPECT_NO_THROW(check_schedule(v_shape));
  std::swap(v_shape.stages[0][2], v_shape.stages[0][4]);
  expect_refusal(v_shape, "waits at 2W0 for 2I0");
}

TEST(StageSplit, EvenAndEndsCount) {
  EXPECT_THAT(split_layers(SplitRule::even, 8, 4, {}), ElementsAre(2, 2, 2, 2));
  EXPECT_THAT(split_layers(SplitRule::ends_count, 10, 4, {}), ElementsAre(2, 3, 3, 2));
  EXPECT_THAT(split_layers(SplitRule::ends_count, 2, 4, {}), ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(split_layers(SplitRule::ends_count, 5, 1, {}), ElementsAre(5));
  EXPECT_THAT(split_layers(SplitRule::balanced, 5, 1, {1_ms, 1_ms, 1_ms}), ElementsAre(5));
}

TEST(StageSplitProperty, BalancedEqualsBruteForce) {
  for_all([] {
    const int layers = draw(1, 12);
    const ModuleTimes times{1_ms * draw(0, 20), 1_ms * draw(1, 10), 1_ms * draw(0, 40)};
    const auto slowest = [&](int first, int middle, int last) {
      return std::max({times.embedding + times.layer * first, times.layer * middle,
                       times.head + times.layer * last});
    };
    Duration best = slowest(0, layers, 0);
    for (int first = 0; first < layers; ++first) {
      for (int middle = 1; first + middle <= layers; ++middle) {
        best = std::min(best, slowest(first, middle, layers - first - middle));
      }
    }
    const std::vector<int> counts = split_layers(SplitRule::balanced, layers, 3, times);
    RC_ASSERT(std::accumulate(counts.begin(), counts.end(), 0) == layers);
    RC_ASSERT(slowest(counts[0], counts[1], counts[2]) == best);
  });
}

}  // namespace
}  // namespace stepcast::test
