#pragma once

// The integer program, apart from its meaning: pick one choice for each node, at a cost for each
// choice and for each edge's pair of choices, to minimise time within the memory limits.

#include <array>
#include <chrono>
#include <limits>
#include <optional>
#include <vector>

#include "core/integers.h"

namespace stepcast::sharding {

inline constexpr double unbounded = std::numeric_limits<double>::infinity();

/// An amount for each of two pipeline stages.
using StageBytes = std::array<double, 2>;

/// Nothing is negative. A time that is `unbounded` forbids the choice or the pair.
struct Cost {
  double time = 0;
  StageBytes memory{};

  Cost& operator+=(const Cost& other) {
    time += other.time;
    memory[0] += other.memory[0];
    memory[1] += other.memory[1];
    return *this;
  }
};

struct ChoiceProblem {
  struct Edge {
    /// The first node has the lower index.
    std::array<int, 2> nodes{};
    /// A row for each choice of the first node, and a column for each of the second.
    std::vector<Cost> pairs;
  };

  std::vector<std::vector<Cost>> nodes;
  std::vector<Edge> edges;
  StageBytes limits{unbounded, unbounded};

  [[nodiscard]] Cost total(const std::vector<int>& choices) const {
    Cost sum;
    for (int node = 0; node < length(nodes); ++node) sum += nodes[node][choices[node]];
    for (const auto& [ends, pairs] : edges)
      sum += pairs[choices[ends[0]] * length(nodes[ends[1]]) + choices[ends[1]]];
    return sum;
  }
};

using Deadline = std::optional<std::chrono::steady_clock::time_point>;

inline bool has_passed(const Deadline& deadline) {
  return deadline && std::chrono::steady_clock::now() >= *deadline;
}

struct Solution {
  /// Each node's choice. Empty if no solution was found.
  std::vector<int> best;
  /// No solution takes less time. It is the best one's time if that is proved optimal.
  double bound = 0;
};

/// Looks only for solutions whose time is at most `cutoff`, and stops at one that is within the
/// share `gap` of the bound.
///
/// A relaxation bounds the time of all solutions that hold a given choice or pair. CBC solves the
/// program of those whose bounds are under a threshold, which rises until it is above the optimum.
Solution choose(const ChoiceProblem& problem, double cutoff = unbounded, Deadline deadline = {},
                double gap = 0);

// The two parts of `choose`.

/// Lower bounds on the time of a solution within the memory limits: of any, of one with a given
/// choice, and of one with a given pair. They are laid out as the problem's costs are.
struct ChoiceBounds {
  double overall = 0;
  std::vector<std::vector<double>> choices;
  std::vector<std::vector<double>> pairs;
};

/// Stops, with only `overall` filled in, once that exceeds `ceiling`.
ChoiceBounds bound_choices(const ChoiceProblem& problem, double ceiling);

/// Solves the problem of the choices and pairs whose bounds are at most `threshold`, for a time
/// under `cutoff`. The bound that it gives holds for that smaller problem.
Solution solve_with_cbc(const ChoiceProblem& problem, const ChoiceBounds& bounds, double threshold,
                        double cutoff, const Deadline& deadline, double gap);

}  // namespace stepcast::sharding
