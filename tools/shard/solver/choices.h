#pragma once

// The integer program, apart from its meaning: one choice for each node, at a cost for each choice
// and for each edge's pair of choices, with the least time whose memory is within the limits.

#include <array>
#include <chrono>
#include <limits>
#include <optional>
#include <vector>

namespace stepcast::sharding {

inline constexpr double unbounded = std::numeric_limits<double>::infinity();

/// An amount for each of two pipeline stages.
using Memories = std::array<double, 2>;

/// Nothing is negative. A time that is `unbounded` forbids the choice or the pair.
struct Burden {
  double time = 0;
  Memories memory{};

  Burden& operator+=(const Burden& other) {
    time += other.time;
    memory[0] += other.memory[0];
    memory[1] += other.memory[1];
    return *this;
  }
};

struct ChoiceProblem {
  struct Edge {
    /// The first is the lower.
    std::array<int, 2> nodes{};
    /// A row for each choice of the first node, and a column for each of the second.
    std::vector<Burden> pairs;
  };

  std::vector<std::vector<Burden>> nodes;
  std::vector<Edge> edges;
  Memories limits{unbounded, unbounded};

  [[nodiscard]] Burden total(const std::vector<int>& choices) const;
};

using Deadline = std::optional<std::chrono::steady_clock::time_point>;

inline bool has_passed(const Deadline& deadline) {
  return deadline && std::chrono::steady_clock::now() >= *deadline;
}

struct Choices {
  /// By node. Empty if none was found.
  std::vector<int> best;
  /// No solution takes less time. It is the best one's time if that is proved optimal.
  double bound = 0;
};

/// Looks only for solutions whose time is at most `cutoff`, and stops at one that is within the
/// share `gap` of the bound.
///
/// A relaxation bounds the time of all solutions that hold a given choice or pair. CBC solves the
/// program of those whose bounds are under a threshold, which rises until it is above the optimum.
Choices choose(const ChoiceProblem& problem, double cutoff = unbounded, Deadline deadline = {},
               double gap = 0);

}  // namespace stepcast::sharding
