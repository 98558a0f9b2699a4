// A node's choices are binary columns that add up to 1. An edge's pairs are continuous, and those
// with one choice add up to that choice. Each memory limit is one more row.

#include <CbcModel.hpp>
#include <OsiClpSolverInterface.hpp>
#include <mutex>

#include "tools/shard/solver/choices.h"

namespace stepcast::sharding {
namespace {

/// CBC's tolerances are absolute, so the threshold and each limit are scaled to this.
constexpr double scaled_size = 1e6;
/// A limit on branching gives the same answer on any machine, as one on time would not.
constexpr int max_branches = 500;

class CbcProgram {
 public:
  CbcProgram(const ChoiceProblem& problem, const ChoiceBounds& bounds, double threshold)
      : problem_(problem), time_scale_(threshold > 0 ? scaled_size / threshold : 1) {
    for (const double limit : problem.limits)
      add_row(-COIN_DBL_MAX, limit < unbounded ? (limit > 0 ? scaled_size : limit) : COIN_DBL_MAX);
    for (const std::vector<Cost>& node : problem.nodes) links_.emplace_back(node.size());
    for (int edge = 0; edge < length(problem.edges); ++edge) add_pairs(edge, bounds, threshold);
    for (int node = 0; node < length(problem.nodes); ++node) {
      const int one_choice = add_row(1, 1);
      for (int choice = 0; choice < length(links_[node]); ++choice) {
        if (bounds.choices[node][choice] > threshold) continue;
        binaries_.push_back({length(times_), node, choice});
        for (const int row : links_[node][choice]) add_entry(row, -1);
        add_entry(one_choice, 1);
        end_column(problem.nodes[node][choice]);
      }
    }
  }

  [[nodiscard]] Solution solve(double cutoff, const Deadline& deadline, double gap) const {
    if (binaries_.empty()) return {.bound = unbounded};
    OsiClpSolverInterface solver;
    solver.messageHandler()->setLogLevel(0);
    ClpSolve options;
    options.setSpecialOption(2, 1);  // Leaves Ctrl-C alone.
    solver.setSolveOptions(options);
    const std::vector<double> ones(times_.size(), 1);
    solver.loadProblem(length(times_), length(lows_), starts_.data(), rows_.data(), entries_.data(),
                       nullptr, ones.data(), times_.data(), lows_.data(), highs_.data());
    for (const auto& binary : binaries_) solver.setInteger(binary.front());

    CbcModel model(solver);
    model.setLogLevel(0);
    model.setMaximumNodes(max_branches);
    model.setAllowableFractionGap(gap);
    model.setIntegerTolerance(1e-9);
    if (cutoff < unbounded) model.setCutoff(cutoff * time_scale_);
    if (deadline) {
      const std::chrono::duration<double> left = *deadline - std::chrono::steady_clock::now();
      model.setUseElapsedTime(true);
      model.setMaximumSeconds(std::max(left.count(), 0.0));
    }
    model.initialSolve();
    if (model.isInitialSolveProvenPrimalInfeasible()) return {.bound = unbounded};
    model.branchAndBound();
    return read_solution(model, cutoff);
  }

 private:
  int add_row(double low, double high) {
    lows_.push_back(low);
    highs_.push_back(high);
    return length(lows_) - 1;
  }
  void add_entry(int row, double entry) {
    rows_.push_back(row);
    entries_.push_back(entry);
  }
  void end_column(const Cost& cost) {
    for (int stage = 0; stage < length(cost.memory); ++stage) {
      const double limit = problem_.limits.at(stage);
      if (limit < unbounded && cost.memory.at(stage) > 0)
        add_entry(stage, cost.memory.at(stage) * (limit > 0 ? scaled_size / limit : 1));
    }
    times_.push_back(cost.time * time_scale_);
    starts_.push_back(length(rows_));
  }

  void add_pairs(int edge, const ChoiceBounds& bounds, double threshold) {
    const auto& [ends, pairs] = problem_.edges[edge];
    for (const int node : ends) {
      for (int choice = 0; choice < length(links_[node]); ++choice) {
        if (bounds.choices[node][choice] <= threshold)
          links_[node][choice].push_back(add_row(0, 0));
      }
    }
    const int width = length(links_[ends[1]]);
    for (int pair = 0; pair < length(pairs); ++pair) {
      if (bounds.pairs[edge][pair] > threshold) continue;
      add_entry(links_[ends[0]][pair / width].back(), 1);
      add_entry(links_[ends[1]][pair % width].back(), 1);
      end_column(pairs[pair]);
    }
  }

  [[nodiscard]] Solution read_solution(const CbcModel& model, double cutoff) const {
    Solution choices{.bound = cutoff};
    if (const double* values = model.bestSolution()) {
      choices.best.resize(problem_.nodes.size());
      for (const auto& [column, node, choice] : binaries_) {
        if (values[column] > 0.5) choices.best[node] = choice;
      }
      choices.bound = problem_.total(choices.best).time;
    }
    constexpr int stopped_within_gap = 2;
    if (model.status() != 0 || model.secondaryStatus() == stopped_within_gap)
      choices.bound = std::min(choices.bound, model.getBestPossibleObjValue() / time_scale_);
    return choices;
  }

  const ChoiceProblem& problem_;
  double time_scale_;
  /// For each binary column: its number, its node and its choice.
  std::vector<std::array<int, 3>> binaries_;
  /// For each node and choice, the rows that link it to its edges' pairs.
  std::vector<std::vector<std::vector<int>>> links_;
  /// Each row's bounds. The first rows are the memory limits.
  std::vector<double> lows_;
  std::vector<double> highs_;
  /// Each column's objective, and the matrix in compressed sparse column form.
  std::vector<double> times_;
  std::vector<CoinBigIndex> starts_{0};
  std::vector<int> rows_;
  std::vector<double> entries_;
};

}  // namespace

Solution solve_with_cbc(const ChoiceProblem& problem, const ChoiceBounds& bounds, double threshold,
                        double cutoff, const Deadline& deadline, double gap) {
  const CbcProgram program(problem, bounds, threshold);
  // COIN-OR's libraries keep some state in static variables.
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  return program.solve(cutoff, deadline, gap);
}

}  // namespace stepcast::sharding
