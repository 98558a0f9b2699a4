#include "tools/partition/cuts/refinement.h"

#include <algorithm>
#include <optional>
#include <set>

namespace stepcast::partition {
namespace {

/// The moves at one boundary, as in Parmesan, and the sweeps over all boundaries.
constexpr int max_moves = 100;
constexpr int max_rounds = 16;
/// A wide graph has more nodes at a boundary than are worth weighing for each move.
constexpr int max_candidates = 32;

class Refinement {
 public:
  Refinement(const CutGraph& graph, const CutRules& rules, Cut cut)
      : graph_(graph),
        rules_(rules),
        cut_(std::move(cut)),
        members_(std::ranges::max(cut_) + 1),
        predecessors_(graph.predecessors()),
        source_(graph),
        target_(graph) {
    for (int node = 0; node < length(cut_); ++node) members_[cut_[node]].insert(node);
  }

  Cut run() && {
    bool has_moved = true;
    for (int round = 0; round < max_rounds && has_moved; ++round) {
      has_moved = false;
      for (int part = 1; part < length(members_); ++part)
        has_moved = shift(part - 1, part) || shift(part, part - 1) || has_moved;
    }
    return std::move(cut_);
  }

 private:
  [[nodiscard]] std::pair<Load, Load> score() const {
    return {std::max(source_.sums().load(), target_.sums().load()),
            source_.sums().transfers + target_.sums().transfers};
  }

  /// The nodes that must cross a boundary before this one can, in the given direction.
  [[nodiscard]] const std::vector<int>& ahead(int node, bool moves_on) const {
    return moves_on ? graph_.nodes[node].successors : predecessors_[node];
  }

  [[nodiscard]] bool is_free(int node, int from, int to) const {
    return cut_[node] == from && std::ranges::none_of(ahead(node, to > from), [&](int other) {
             return cut_[other] == from;
           });
  }

  int best_move(const std::vector<int>& free) {
    std::optional<std::pair<Load, Load>> best_score;
    int best = 0;
    for (int place = std::max(0, length(free) - max_candidates); place < length(free); ++place) {
      source_.remove(free[place]);
      target_.add(free[place]);
      if (!best_score || score() < *best_score) {
        best_score = score();
        best = place;
      }
      target_.remove(free[place]);
      source_.add(free[place]);
    }
    return best;
  }

  /// Moves node after node, and keeps the moves up to the best cut. Returns whether it kept any.
  bool shift(int from, int to) {
    std::vector<int> free;
    for (const int node : members_[from]) {
      source_.add(node);
      if (is_free(node, from, to)) free.push_back(node);
    }
    for (const int node : members_[to]) target_.add(node);

    std::pair best = score();
    std::vector<int> moved;
    int kept = 0;
    while (length(moved) < max_moves && source_.sums().nodes > 1 &&
           target_.sums().time <= best.first) {
      const auto chosen = free.begin() + best_move(free);
      const int node = moved.emplace_back(*chosen);
      free.erase(chosen);
      source_.remove(node);
      target_.add(node);
      cut_[node] = to;
      for (const int other : ahead(node, to < from)) {
        if (is_free(other, from, to)) free.push_back(other);
      }
      if (score() < best && source_.sums().fits(rules_, from) && target_.sums().fits(rules_, to)) {
        best = score();
        kept = length(moved);
      }
    }

    for (const int part : {from, to}) {
      for (const int node : members_[part]) (cut_[node] == from ? source_ : target_).remove(node);
    }
    for (int place = 0; place < length(moved); ++place) {
      if (place < kept) members_[to].insert(members_[from].extract(moved[place]));
      cut_[moved[place]] = place < kept ? to : from;
    }
    return kept > 0;
  }

  const CutGraph& graph_;
  const CutRules& rules_;
  Cut cut_;
  std::vector<std::set<int>> members_;
  std::vector<std::vector<int>> predecessors_;
  PartAccumulator source_;
  PartAccumulator target_;
};

}  // namespace

Cut refine(const CutGraph& graph, const CutRules& rules, Cut cut) {
  return Refinement(graph, rules, std::move(cut)).run();
}

}  // namespace stepcast::partition
