#include "tools/shard/solver/choices.h"

#include <algorithm>

namespace stepcast::sharding {
namespace {

/// CBC takes about a second for this many pairs. With more, optimality is left unproved.
constexpr int max_pairs = 20'000;
/// Both are relative to the objective: the difference that counts as equal, and the threshold's
/// first step above the bound.
constexpr double tolerance = 1e-9;
constexpr double first_slack = 1e-4;

double max_total_time(const ChoiceProblem& problem) {
  const auto largest = [](const std::vector<Cost>& costs) {
    double time = 0;
    for (const Cost& each : costs) time = each.time < unbounded ? std::max(time, each.time) : time;
    return time;
  };
  double sum = 0;
  for (const std::vector<Cost>& node : problem.nodes) sum += largest(node);
  for (const ChoiceProblem::Edge& edge : problem.edges) sum += largest(edge.pairs);
  return sum;
}

/// The highest threshold that keeps the program small enough.
double highest_threshold(const ChoiceBounds& bounds, double cutoff) {
  std::vector<double> kept;
  for (const std::vector<double>& edge : bounds.pairs)
    std::ranges::copy_if(edge, std::back_inserter(kept),
                         [&](double each) { return each <= cutoff; });
  if (length(kept) <= max_pairs) return cutoff;
  std::ranges::nth_element(kept, kept.begin() + max_pairs);
  return kept[max_pairs];
}

}  // namespace

Solution choose(const ChoiceProblem& problem, double cutoff, Deadline deadline, double gap) {
  const double ceiling = std::min(cutoff, max_total_time(problem)) * (1 + tolerance);
  const ChoiceBounds bounds = bound_choices(problem, ceiling);
  if (bounds.overall > ceiling) return {.bound = cutoff};

  const double highest = highest_threshold(bounds, ceiling);
  Solution choices{.bound = bounds.overall};
  double time = unbounded;
  for (double slack = first_slack * (bounds.overall > 0 ? bounds.overall : ceiling);; slack *= 4) {
    const double threshold = std::min({bounds.overall + slack, time, highest}) * (1 + tolerance);
    const Solution found = solve_with_cbc(problem, bounds, threshold, time, deadline, gap);
    if (!found.best.empty() && problem.total(found.best).time < time)
      time = problem.total(choices.best = found.best).time;
    choices.bound = std::max(choices.bound, std::min({found.bound, threshold, time}));
    if (choices.bound >= time * (1 - tolerance)) choices.bound = time;
    if (choices.bound >= time * (1 - gap) || threshold >= highest || has_passed(deadline)) break;
  }
  if (time > ceiling) choices.best.clear();
  if (choices.best.empty() && choices.bound >= ceiling) choices.bound = cutoff;
  return choices;
}

}  // namespace stepcast::sharding
