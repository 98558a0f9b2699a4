#include "workload/pipeline/schedule.h"

#include <gmock/gmock.h>

#include <numeric>

#include "core/error.h"
#include "support/property.h"
#include "workload/pipeline/schedule_text.h"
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

void expect_illegal(const Schedule& schedule, const std::string& cause) {
  EXPECT_THAT([&] { check_schedule(schedule); }, ThrowsMessage<InputError>(HasSubstr(cause)));
}

TEST(Schedule, OneFOneBWarmsUpThenAlternates) {
  const Schedule schedule = make_schedule(ScheduleKind::one_f_one_b, {3, 4});
  EXPECT_EQ(text_of(schedule.stages[0]), "0F0 0F1 0F2 0B0 0F3 0B1 0B2 0B3 ");
  EXPECT_EQ(text_of(schedule.stages[2]), "2F0 2B0 2F1 2B1 2F2 2B2 2F3 2B3 ");
}

TEST(ScheduleProperty, GpipeAndOneFOneBHoldTheKnownMicroBatches) {
  for_all([] {
    const int stages = draw(1, 12);
    const int micro_batches = draw(1, 20);
    const bool gpipe = draw_flag();
    const Schedule schedule = make_schedule(gpipe ? ScheduleKind::gpipe : ScheduleKind::one_f_one_b,
                                            {stages, micro_batches});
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
  const Schedule good = make_schedule(ScheduleKind::one_f_one_b, {2, 2});
  Schedule bad = good;
  bad.stages[1].pop_back();
  expect_illegal(bad, "lacks the pass 1B1");

  bad = good;
  bad.stages[0].push_back({Action::Kind::weight_gradient, 0, 0});
  expect_illegal(bad, "has the pass 0W0 twice");

  bad = good;
  bad.stages[0][0].chunk = 1;
  expect_illegal(bad, "gives stage 0 the pass 1F0");

  // Stage 0 wants a gradient before it sends the activation that stage 1 wants first.
  bad = good;
  std::swap(bad.stages[0][1], bad.stages[0][2]);
  std::swap(bad.stages[1][1], bad.stages[1][2]);
  expect_illegal(bad, "Stage 0 waits at 0B0 for 1I0. Stage 1 waits at 1F1 for 0F1.");
}

TEST(ScheduleChecker, TakesSplitBackwardPassesAndSeveralChunksAStage) {
  using enum Action::Kind;
  Schedule v_shape{1, {0, 1, 0}, {{}, {{forward, 0, 1}, {backward, 0, 1}}}};
  v_shape.stages[0] = {{forward, 0, 0},
                       {forward, 0, 2},
                       {input_gradient, 0, 2},
                       {backward, 0, 0},
                       {weight_gradient, 0, 2}};
  EXPECT_NO_THROW(check_schedule(v_shape));
  std::swap(v_shape.stages[0][2], v_shape.stages[0][4]);
  expect_illegal(v_shape, "waits at 2W0 for 2I0");
}

TEST(Schedule, InterleavedFollowsMegatron) {
  const Schedule schedule = make_schedule(ScheduleKind::interleaved, {4, 8, 2});
  std::vector<int> warm_ups;
  warm_ups.reserve(schedule.stages.size());
  for (const std::vector<Action>& order : schedule.stages) {
    // The forward just before the first backward belongs to the steady state.
    warm_ups.push_back(
        static_cast<int>(std::ranges::find(order, Action::Kind::backward, &Action::kind) -
                         order.begin()) -
        1);
  }
  EXPECT_THAT(warm_ups, ElementsAre(10, 8, 6, 4));
  EXPECT_THAT(text_of(schedule.stages[3]),
              testing::StartsWith("3F0 3F1 3F2 3F3 7F0 7B0 7F1 7B1 7F2 7B2 7F3 7B3 3F4 3B0 "));
}

TEST(ScheduleProperty, EveryGeneratedSchedulePassesTheChecker) {
  for_all([] {
    PipelineShape shape{draw(1, 12), draw(1, 40)};
    for (int stage = 0; stage < shape.stages; ++stage) {
      shape.costs.push_back({1_ms * draw(1, 9), 1_ms * draw(1, 9), 1_ms * draw(0, 9),
                             1_MB * draw(1, 9), 1_MB * draw(0, 30)});
    }
    shape.transfer = 100_us * draw(0, 20);
    for (const ScheduleKind kind : {ScheduleKind::zb_1p, ScheduleKind::zb_2p, ScheduleKind::zb_v})
      check_schedule(make_schedule(kind, shape));
    check_schedule(make_schedule(ScheduleKind::interleaved,
                                 {shape.stages, shape.stages * draw(1, 4), draw(2, 6)}));
    check_schedule(
        make_schedule(ScheduleKind::dualpipe_v, {shape.stages, 2 * shape.stages + draw(0, 9)}));
    check_schedule(make_schedule(ScheduleKind::dualpipe,
                                 {2 * shape.stages, 4 * shape.stages + 2 * draw(0, 9)}));
  });
}

TEST(ScheduleText, ReadsPyTorchsFormAsPeopleSaveIt) {
  const auto expected = make_schedule(ScheduleKind::one_f_one_b, {2, 2}).stages;
  for (const char* text :
       {"sep=,\n# 1F1B\n0F0,0F1,,0B0,0B1\n,1F0,1B0,1F1,1B1\n",
        "\xEF\xBB\xBF\"0f0\";0f1;0b0;0b1\r\n;;;\r\n1F0\t1B0 1F1;1B1",
        "1F1B on two stages,,\n\n```csv\n0F0|0F1|0B0|0B1\n1F0|1B0|1F1|1B1\n```",
        "0UNSHARD,0F0,0SEND_F0,0F1,0RECV_B0,0B0,0B1,0REDUCE_GRAD\r1F0,1B0,1F1,1B1"}) {
    EXPECT_EQ(parse_schedule(text, "order.csv").stages, expected) << text;
  }
  const Schedule split = parse_schedule("0F0,(0F1;0B0)OVERLAP_F_B,0B1,0W1", "order.csv");
  EXPECT_EQ(text_of(split.stages[0]), "0F0 0F1 0B0 0I1 0W1 ");
  EXPECT_TRUE(split.stages[0][1].paired);
  EXPECT_THAT([] { parse_schedule("0F0,0B0\n1F0,1X0", "order.csv"); },
              ThrowsMessage<InputError>(HasSubstr("order.csv:2: '1X0' is not a pass")));
  EXPECT_THAT([] { parse_schedule("0F0,1F0,2F0\n3F0", "order.csv"); },
              ThrowsMessage<InputError>(HasSubstr("stage 0 has 3 of the 4")));
  EXPECT_THAT([] { parse_schedule("(0B0;0F1)OVERLAP_F_B", "order.csv"); },
              ThrowsMessage<InputError>(HasSubstr("a pair is an F")));
  EXPECT_THAT([] { parse_schedule("0F0\n2F0", "order.csv"); },
              ThrowsMessage<InputError>(HasSubstr("no stage runs chunk 1")));
}

TEST(StageSplit, MirroredChunksShareTheirStagesTime) {
  // The head takes as long as three layers. Stage 0 has 3 + 1 + 3, and stage 1 has 2 + 3.
  std::vector times(11, 1_ms);
  times.front() = Duration();
  times.back() = 3_ms;
  std::vector layers{3, 2, 3, 1};
  balance_mirrored_stages(layers, times);
  EXPECT_THAT(layers, ElementsAre(2, 3, 3, 1));
}

TEST(StageSplit, EvenAndEndsCount) {
  const auto split = [](SplitRule rule, int layers, int chunks) {
    return split_layers(rule, chunks, std::vector(layers + 2, 1_ms));
  };
  EXPECT_THAT(split(SplitRule::even, 8, 4), ElementsAre(2, 2, 2, 2));
  EXPECT_THAT(split(SplitRule::ends_count, 10, 4), ElementsAre(2, 3, 3, 2));
  EXPECT_THAT(split(SplitRule::ends_count, 2, 4), ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(split(SplitRule::ends_count, 5, 1), ElementsAre(5));
  EXPECT_THAT(split(SplitRule::balanced, 5, 1), ElementsAre(5));
  EXPECT_THAT(split(SplitRule::balanced, 7, 4), testing::Each(testing::AnyOf(1, 2)));
}

TEST(StageSplitProperty, BalancedEqualsBruteForce) {
  for_all([] {
    std::vector<Duration> times(draw(3, 14));
    for (Duration& time : times) time = 1_ms * draw(0, 20);
    const auto sum = [&](int from, int to) {
      return std::accumulate(times.begin() + from, times.begin() + to, Duration());
    };
    const auto slowest = [&](int second, int third) {
      return std::max({sum(0, second), sum(second, third), sum(third, length(times))});
    };
    Duration best = sum(0, length(times));
    for (int second = 1; second < length(times); ++second) {
      for (int third = second + 1; third < length(times); ++third)
        best = std::min(best, slowest(second, third));
    }
    const std::vector<int> counts = split_layers(SplitRule::balanced, 3, times);
    RC_ASSERT(counts[0] >= 0 && counts[1] >= 1 && counts[2] >= 0);
    RC_ASSERT(counts[0] + counts[1] + counts[2] == length(times) - 2);
    RC_ASSERT(slowest(1 + counts[0], 1 + counts[0] + counts[1]) == best);
  });
}

}  // namespace
}  // namespace stepcast::test
