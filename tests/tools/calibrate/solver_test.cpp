#include "tools/calibrate/fits/solver.h"

#include <gmock/gmock.h>

#include <cmath>

#include "core/statistics.h"
#include "support/property.h"

namespace stepcast::test {
namespace {

using Values = std::vector<double>;

constexpr Unknown loose{1, 100, 1e-3, 1e3};

/// Each says that the first unknown is its value.
std::vector<Term> readings(const Values& values) {
  std::vector<Term> terms;
  for (const double value : values)
    terms.push_back(
        {{0}, [value](const Values& unknowns) { return Values{std::log(unknowns[0] / value)}; }});
  return terms;
}

TEST(Solver, FollowsTheMedianAndNotAWildMeasurement) {
  Solver solver({loose}, readings({2, 3, 4, 5, 900}));
  EXPECT_NEAR(solver.solve()[0], 4, 0.02);
  EXPECT_NEAR(solver.solve({false, false, false, true, true})[0], 3, 0.02);
}

TEST(Solver, ReturnsToThePriorWhenItsOnlyMeasurementsAreLeftOut) {
  Solver solver({{1, 0.5, 0.1, 10}}, readings({3, 3}));
  EXPECT_NEAR(solver.solve()[0], 3, 0.02);
  EXPECT_NEAR(solver.solve({true, true})[0], 1, 0.002);
}

TEST(Solver, ForgetsWhereALeftOutMeasurementLedIt) {
  // The first term is met at 1 and at 4, with a ridge between. Only the second leads to 4.
  std::vector<Term> terms = readings({4, 4, 4});
  terms[0].errors = [](const Values& x) {
    return Values{std::min(std::abs(std::log(x[0])), std::abs(std::log(x[0] / 4)))};
  };
  Solver solver({loose}, terms);
  EXPECT_NEAR(solver.solve()[0], 4, 0.05);
  EXPECT_NEAR(solver.solve({false, true, true})[0], 1, 0.02);
}

TEST(Solver, KeepsToItsBounds) {
  EXPECT_EQ(Solver({{1, 100, 0.5, 2}}, readings({7, 8, 9})).solve()[0], 2);
  EXPECT_EQ(Solver({{1, 0, 0.5, 20}}, readings({7, 8, 9})).solve()[0], 1);
}

TEST(Solver, ScansForWhatHasNoSlopeAtItsStart) {
  const Term host_bound{{0},
                        [](const Values& x) { return Values{std::log(std::max(x[0], 2.0) / 3)}; }};
  EXPECT_NEAR(Solver({{1, 100, 0.1, 10, true}}, {host_bound}).solve()[0], 3, 0.02);
}

TEST(SolverProperty, RecoversALatencyAndARate) {
  for_all([] {
    const double latency = draw(2, 50) / 10.0;
    const double rate = draw(2, 50) / 10.0;
    const Term sweep{{0, 1}, [&](const Values& x) {
                       Values errors;
                       for (const double size : {0.1, 1.0, 10.0, 100.0})
                         errors.push_back(std::log((x[0] + size / x[1]) / (latency + size / rate)));
                       return errors;
                     }};
    const Values found = Solver({loose, loose}, {sweep}).solve();
    RC_ASSERT(std::abs(found[0] / latency - 1) < 0.01);
    RC_ASSERT(std::abs(found[1] / rate - 1) < 0.01);
  });
}

TEST(Statistics, AQuantileLiesBetweenItsNeighbours) {
  EXPECT_DOUBLE_EQ(median({9, 1, 2, 4}), 3);
  EXPECT_DOUBLE_EQ(quantile({0, 10, 20}, 0.9), 18);
  EXPECT_DOUBLE_EQ(quantile({5}, 1), 5);
}

}  // namespace
}  // namespace stepcast::test
