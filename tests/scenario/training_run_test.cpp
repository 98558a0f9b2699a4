#include "scenario/analysis/training_run.h"

#include <cmath>
#include <random>

#include "core/quantity.h"
#include "support/json_results.h"
#include "support/property.h"

namespace stepcast::test {
namespace {

using testing::HasSubstr;

/// One run, step by step, with failures at random moments.
double play_run(const Failures& failures, double step_time, int steps, int interval,
                std::mt19937_64& random) {
  const auto time_to_failure = [&] {
    return -failures.mtbf * std::log((static_cast<double>(random() >> 11U) + 0.5) * 0x1p-53);
  };
  double now = 0;
  double next_failure = time_to_failure();
  const auto survives = [&](double seconds) {
    const bool is_spared = now + seconds <= next_failure;
    now = std::min(now + seconds, next_failure);
    if (!is_spared) next_failure += time_to_failure();
    return is_spared;
  };
  for (int done = 0, saved = 0; done < steps;) {
    ++done;
    const bool saves = done % interval == 0 && done < steps;
    if (survives(step_time) && (!saves || survives(failures.checkpoint_time))) {
      if (saves) saved = done;
      continue;
    }
    done = saved;
    while (!survives(failures.restart_time)) {
    }
  }
  return now;
}

struct Sample {
  double mean = 0;
  double standard_error = 0;
};

Sample play_runs(const Failures& failures, double step_time, int steps, int interval) {
  constexpr int runs = 2000;
  std::mt19937_64 random(1);
  double sum = 0;
  double squares = 0;
  for (int run = 0; run < runs; ++run) {
    const double time = play_run(failures, step_time, steps, interval, random);
    sum += time;
    squares += time * time;
  }
  return {sum / runs, std::sqrt((squares / runs - sum * sum / runs / runs) / runs)};
}

TEST(Failures, TheMeanTimeIsThatOfASimulation) {
  // From rare failures, to restarts that mostly fail themselves.
  for (const Failures& failures :
       {Failures{100'000, 60, 600}, Failures{11'000, 300, 600}, Failures{500, 60, 600}}) {
    for (const int interval : {7, static_cast<int>(failures.best_interval(10))}) {
      const Sample played = play_runs(failures, 10, 5003, interval);
      EXPECT_NEAR(failures.run_time(10, 5003, interval), played.mean, 4 * played.standard_error);
      EXPECT_LT(played.standard_error, played.mean / 400);
    }
  }
}

TEST(Failures, TheBestIntervalBeatsOthersInASimulation) {
  const Failures failures{11'000, 300, 600};
  const int best = static_cast<int>(failures.best_interval(10));
  for (const int other : {best / 2, 2 * best})
    EXPECT_LT(play_runs(failures, 10, 5003, best).mean, play_runs(failures, 10, 5003, other).mean);
}

TEST(Failures, TheBestIntervalIsYoungsWhenFailuresAreRare) {
  // sqrt(2 x 50 s x 1e8 s) = 100,000 s, less the 2/3 of a checkpoint of the next order.
  EXPECT_NEAR((Failures{1e8, 50, 600}.best_interval(1)), 100'000 - 33, 1);
  for_all([] {
    const Failures failures{1.0 * draw(100, 100'000), 1.0 * draw(0, 300), 1.0 * draw(0, 600)};
    const double step = draw(1, 100);
    const auto time = [&](std::int64_t interval) {
      return failures.run_time(step, 1'000'000'000'000, interval);
    };
    RC_ASSERT(time(failures.best_interval(step)) <= time(draw(1, 1000)) * (1 + 1e-8));
  });
}

TEST(TrainingRun, AddsUpByHand) {
  // 32,768 tokens a step make 86,400 steps of 2 s: 2 days, and 47 checkpoints of 3 min.
  const Scenario scenario =
      scenario_of(small_job, {"training.tokens=2831155200", "cluster.device.mtbf=1e12h",
                              "training.checkpoint_interval=1h", "training.checkpoint_time=3min",
                              "cluster.device.power=0.5kW", "cluster.power_overhead=1.5",
                              "cluster.price_per_device_hour=2", "cluster.price_per_kwh=0.1"});
  const TrainingRun run = plan_training_run(scenario, 2).value();
  const double hours = 48 + 47 * 0.05;
  EXPECT_NEAR(run.days, hours / 24, 1e-6);
  EXPECT_NEAR(run.goodput, 48 / hours, 1e-6);
  EXPECT_NEAR(run.device_hours, 8 * hours, 1e-6);
  EXPECT_NEAR(*run.energy_mwh, 8 * hours * 0.75e-3, 1e-6);
  EXPECT_NEAR(*run.cost, 8 * hours * (2 + 0.075), 1e-6);
}

TEST(TrainingRun, TheClusterFailsAsOftenAsAllItsDevices) {
  const Scenario scenario =
      scenario_of(small_job, {"training.tokens=1T", "cluster.device.mtbf=8days"});
  const TrainingRun run = plan_training_run(scenario, 2).value();
  EXPECT_DOUBLE_EQ(run.expected_failures, run.days);
  EXPECT_FALSE(run.cost);
  EXPECT_FALSE(plan_training_run(scenario_of(small_job), 2));
}

TEST(TrainingRun, RefusesWhatCannotBeWorkedOut) {
  const std::string run = "run llama3-70b --set training.tokens=1T --set ";
  EXPECT_THAT(refusal_of(run + "cluster.device.mtbf=1h"), HasSubstr("would never end"));
  EXPECT_THAT(refusal_of(run + "cluster.price_per_kwh=0.1"), HasSubstr("price_per_device_hour"));
  EXPECT_THAT(refusal_of(run + "training.deadline=30"), HasSubstr("has no unit"));
  EXPECT_THAT(refusal_of(run + "training.restart_time=10m"), HasSubstr("unit 'm' is unknown"));
  EXPECT_THAT(refusal_of(run + "training.restart_time=10ms"), HasSubstr("unit 'ms' is unknown"));
  EXPECT_EQ(parse_period("2 Weeks"), 14 * 86400);
}

}  // namespace
}  // namespace stepcast::test
