// Lagrangian relaxation: memory gets a price instead of a limit. Costs then move between nodes and
// edges, with every solution's sum unchanged, so as to raise the sum of the minima (Kolmogorov's
// sequential tree-reweighted message passing).

#include <algorithm>
#include <numeric>

#include "tools/shard/solver/choices.h"

namespace stepcast::sharding {
namespace {

// These only trade the relaxation's time against CBC's. Any values give true bounds.
constexpr int max_iterations = 30;
constexpr double min_gain = 1e-4;
constexpr int max_price_steps = 16;
constexpr double first_price_share = 0.02;
constexpr double price_factor = 3;

class Relaxation {
 public:
  Relaxation(const ChoiceProblem& problem, double ceiling)
      : problem_(problem), ceiling_(ceiling), nodes_(problem.nodes.size()) {
    for (const std::vector<Cost>& node : problem.nodes) bounds_.choices.emplace_back(node.size());
    for (const auto& [ends, pairs] : problem.edges) {
      Edge& edge = edges_.emplace_back();
      edge.costs.resize(pairs.size());
      for (const int side : {0, 1}) {
        edge.messages.at(side).resize(problem.nodes[ends.at(side)].size());
        nodes_[ends.at(side)].edges.at(side).push_back(length(edges_) - 1);
      }
    }
  }

  ChoiceBounds run() && {
    StageBytes best{};
    double highest = tighten(best);
    for (int stage = 0; stage < length(best) && problem_.limits.at(stage) < unbounded; ++stage) {
      StageBytes trial = best;
      trial.at(stage) = first_price_share * (highest > 0 ? highest : ceiling_) /
                        std::max(problem_.limits.at(stage), 1.0);
      for (int step = 0; step < max_price_steps && highest <= ceiling_; ++step) {
        const double bound = tighten(trial);
        if (bound <= highest) break;
        highest = bound;
        best = trial;
        trial.at(stage) *= price_factor;
      }
    }
    if (highest <= ceiling_) highest = std::max(highest, tighten(best));
    bounds_.overall = highest;
    if (highest <= ceiling_) bound_pairs();
    return std::move(bounds_);
  }

 private:
  struct Edge {
    std::vector<double> costs;
    /// By side and choice: what has moved from the edge to that node. Minus infinity rules it out.
    std::array<std::vector<double>, 2> messages;
  };
  struct Node {
    /// The edges whose first node it is, and those whose second node it is.
    std::array<std::vector<int>, 2> edges;
    std::vector<double> costs;
    /// The costs plus all incoming messages.
    std::vector<double> beliefs;
    double min_belief = 0;
  };

  double tighten(const StageBytes& prices) {
    const auto priced = [&](const Cost& cost) {
      return cost.time + prices[0] * cost.memory[0] + prices[1] * cost.memory[1];
    };
    for (int node = 0; node < length(nodes_); ++node) {
      nodes_[node].costs.resize(problem_.nodes[node].size());
      std::ranges::transform(problem_.nodes[node], nodes_[node].costs.begin(), priced);
    }
    for (int edge = 0; edge < length(edges_); ++edge)
      std::ranges::transform(problem_.edges[edge].pairs, edges_[edge].costs.begin(), priced);
    limits_price_ = 0;
    for (int stage = 0; stage < length(prices); ++stage)
      limits_price_ += prices.at(stage) > 0 ? prices.at(stage) * problem_.limits.at(stage) : 0;

    // Until each node has been visited at these prices, the minima add up to no bound.
    is_bound_ = false;
    propagate(0);
    is_bound_ = true;
    for (int round = 0; round < max_iterations && bound() <= ceiling_; ++round) {
      const double before = bound();
      propagate(1);
      propagate(0);
      if (bound() <= before + min_gain * std::abs(before)) break;
    }
    return bound();
  }

  [[nodiscard]] double bound() const {
    return std::accumulate(nodes_.begin(), nodes_.end(), -limits_price_,
                           [](double sum, const Node& node) { return sum + node.min_belief; });
  }

  /// Side 0 goes from the first node to the last, and side 1 back.
  void propagate(int side) {
    for (int turn = 0; turn < length(nodes_); ++turn) {
      const int node = side == 0 ? turn : length(nodes_) - 1 - turn;
      for (const int edge : nodes_[node].edges.at(1 - side)) receive(edge, 1 - side);
      // The nodes ahead haven't changed since it last received from them, unless the prices have.
      for (const int edge : nodes_[node].edges.at(side)) {
        if (!is_bound_) receive(edge, side);
      }
      update_beliefs(node);
      if (!bounds_.pairs.empty()) bound_pairs_behind(node, 1 - side);
      send(node, side);
    }
  }

  /// For each of a node's choices, moves its minimum cost on an edge from the edge to the node.
  void receive(int index, int side) {
    Edge& edge = edges_[index];
    auto& [rows, columns] = edge.messages;
    const int width = length(columns);
    if (side == 1) std::ranges::fill(columns, unbounded);
    for (int row = 0; row < length(rows); ++row) {
      if (rows[row] == -unbounded) continue;
      const double* costs = &edge.costs[static_cast<std::size_t>(row) * width];
      double lowest = unbounded;
      for (int column = 0; side == 0 && column < width; ++column)
        lowest = std::min(lowest, costs[column] - columns[column]);
      for (int column = 0; side == 1 && column < width; ++column)
        columns[column] = std::min(columns[column], costs[column] - rows[row]);
      if (side == 0) rows[row] = lowest;
    }
  }

  void update_beliefs(int index) {
    Node& node = nodes_[index];
    std::vector<double>& known = bounds_.choices[index];
    node.beliefs = node.costs;
    for (int choice = 0; choice < length(known); ++choice) {
      double& belief = node.beliefs[choice];
      if (known[choice] > ceiling_) belief = unbounded;
      for (const int side : {0, 1}) {
        for (const int edge : node.edges.at(side))
          belief += belief < unbounded ? edges_[edge].messages.at(side)[choice] : 0;
      }
    }
    node.min_belief = std::ranges::min(node.beliefs);
    const double others =
        is_bound_ && node.min_belief < unbounded ? bound() - node.min_belief : -unbounded;
    for (int choice = 0; choice < length(known); ++choice) {
      const double belief = node.beliefs[choice];
      known[choice] = belief < unbounded ? std::max(known[choice], others + belief) : unbounded;
    }
  }

  /// Shares what each choice costs above the minimum among the edges ahead.
  void send(int index, int side) {
    const Node& node = nodes_[index];
    const double share = 1.0 / std::max({length(node.edges[0]), length(node.edges[1]), 1});
    for (int choice = 0; choice < length(node.beliefs); ++choice) {
      if (bounds_.choices[index][choice] > ceiling_) {
        rule_out(node, choice);
        continue;
      }
      for (const int edge : node.edges.at(side))
        edges_[edge].messages.at(side)[choice] -= share * (node.beliefs[choice] - node.min_belief);
    }
  }

  void rule_out(const Node& node, int choice) {
    for (const int side : {0, 1}) {
      for (const int edge : node.edges.at(side))
        edges_[edge].messages.at(side)[choice] = -unbounded;
    }
  }

  void bound_pairs() {
    for (const Edge& edge : edges_) bounds_.pairs.emplace_back(edge.costs.size(), bounds_.overall);
    propagate(1);
    propagate(0);
    for (int edge = 0; edge < length(edges_); ++edge) {
      const auto [first, second] = problem_.edges[edge].nodes;
      const int width = length(bounds_.choices[second]);
      for (int pair = 0; pair < length(bounds_.pairs[edge]); ++pair) {
        double& known = bounds_.pairs[edge][pair];
        known = std::max(
            {known, bounds_.choices[first][pair / width], bounds_.choices[second][pair % width]});
      }
    }
  }

  /// Bounds the pairs of the edges that the node has just received from. A pair's bound is that of
  /// the node's choice, plus the cost that is left on the edge.
  void bound_pairs_behind(int index, int side) {
    const Node& node = nodes_[index];
    if (node.min_belief == unbounded) return;
    const double others = bound() - node.min_belief;
    for (const int number : node.edges.at(side)) {
      const auto& [costs, messages] = edges_[number];
      for (int row = 0, pair = 0; row < length(messages[0]); ++row) {
        for (int column = 0; column < length(messages[1]); ++column, ++pair) {
          const double belief = node.beliefs[side == 0 ? row : column];
          double& known = bounds_.pairs[number][pair];
          known = belief == unbounded ? unbounded
                                      : std::max(known, others + belief + costs[pair] -
                                                            messages[0][row] - messages[1][column]);
        }
      }
    }
  }

  const ChoiceProblem& problem_;
  double ceiling_;
  std::vector<Node> nodes_;
  std::vector<Edge> edges_;
  /// The price of all the memory that the limits allow.
  double limits_price_ = 0;
  bool is_bound_ = false;
  ChoiceBounds bounds_;
};

}  // namespace

ChoiceBounds bound_choices(const ChoiceProblem& problem, double ceiling) {
  return Relaxation(problem, ceiling).run();
}

}  // namespace stepcast::sharding
