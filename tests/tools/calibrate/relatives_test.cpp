// The parts of the presets' fit: priors that follow a relative, and surrogates for simulations.

#include <gtest/gtest.h>

#include <atomic>
#include <cmath>

#include "tools/calibrate/fits/surrogate.h"

namespace stepcast::test {
namespace {

TEST(Relatives, OneWithoutMeasurementsMovesAsItsParentDoes) {
  const std::vector<Unknown> unknowns{
      {1, 1, 0.01, 100}, {.prior = 3, .spread = 0.1, .least = 0.01, .most = 100, .parent = 0}};
  const Term twice{
      {0},
      [](const std::vector<double>& values) { return std::vector{std::log(values[0] / 2)}; },
      10};
  const std::vector<double> fitted = Solver(unknowns, {twice}).solve();
  EXPECT_NEAR(fitted[0], 2, 0.01);
  EXPECT_NEAR(fitted[1], 6, 0.03);
}

TEST(Surrogates, FindARateAndAnOverheadInFewSimulations) {
  std::atomic<int> simulations = 0;
  std::vector<Term> terms;
  for (const double work : {0.1, 1.0, 10.0}) {
    // Measured at a rate of 0.5 and an overhead of 3.
    const auto errors = [work, &simulations](const std::vector<double>& values) {
      ++simulations;
      return std::vector{std::log((work / values[0] + values[1]) / (work / 0.5 + 3))};
    };
    terms.push_back({{0, 1}, errors, 10});
  }
  const Unknown any{1, 1, 0.01, 100};
  const std::vector<double> fitted = solver_on_surrogates({any, any}, terms, {1, 1})->solve();
  EXPECT_NEAR(fitted[0], 0.5, 0.01);
  EXPECT_NEAR(fitted[1], 3, 0.06);
  // Five rounds, each with at most one anchor and two slopes for a term.
  EXPECT_LE(simulations.load(), 5 * 3 * 3);
}

}  // namespace
}  // namespace stepcast::test
