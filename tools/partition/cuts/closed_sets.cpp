#include "tools/partition/cuts/closed_sets.h"

#include <algorithm>
#include <boost/dynamic_bitset.hpp>
#include <optional>
#include <unordered_map>

#include "topology/router.h"

namespace stepcast::partition {
namespace {

using NodeSet = boost::dynamic_bitset<>;

/// The memory limit for the stored states, and the size of one without its bit set.
constexpr std::int64_t max_bytes = 64 << 20;
constexpr int bytes_per_state = 128;

/// The score of the parts so far. Between cuts with equal max loads, less traffic wins.
struct Score {
  Load heaviest = 0;
  double sum = 0;

  [[nodiscard]] Score with(Load load) const {
    return {std::max(heaviest, load), sum + static_cast<double>(load)};
  }
  auto operator<=>(const Score&) const = default;
};

struct State {
  NodeSet done;
  /// The exclusive or of its nodes' keys.
  std::uint64_t key = 0;
  Score score;
  /// An index into the layer before.
  int parent = 0;
};

class ClosedSetSolver {
 public:
  ClosedSetSolver(const CutGraph& graph, const CutRules& rules, Load bound, std::int64_t work)
      : graph_(graph),
        rules_(rules),
        nodes_(length(graph.nodes)),
        bound_(bound),
        work_(work),
        current_(NodeSet(nodes_).set()),
        next_part_(graph),
        rest_(graph),
        waits_(nodes_),
        ready_(nodes_) {
    for (int node = 0; node < nodes_; ++node) keys_.push_back(mix(0, node));
  }

  Solution run() && {
    layers_.push_back({{NodeSet(nodes_)}});
    for (int part = 0; part < rules_.parts; ++part) {
      layers_.emplace_back();
      places_.clear();
      for (int state = 0; state < length(layers_[part]); ++state) {
        if (layers_[part][state].score.heaviest <= bound_) extend(part, state);
        if (work_ < 0) return {};
      }
    }
    return {best_ ? trace_back() : Cut(), true};
  }

 private:
  struct End {
    Score score;
    int part = 0;
    int state = 0;
  };

  /// Tries every part that can come after the state: all that is left, and each smaller one.
  void extend(int part, int state) {
    const State& from = layers_[part][state];
    go_to(from.done);
    const PartSums& rest = rest_.sums();
    const bool is_last = part + 1 == rules_.parts;
    if ((is_last || rules_.at_most) && rest.load() <= bound_ && rest.fits(rules_, part)) {
      const Score score = from.score.with(rest.load());
      if (!best_ || score < best_->score) best_ = {score, part, state};
      bound_ = std::min(bound_, score.heaviest);
    }
    if (!is_last) grow(part, state);
  }

  /// Updates the sums from those of the previous state, which usually differs in few nodes.
  void go_to(const NodeSet& done) {
    const NodeSet changed = done ^ current_;
    current_ = done;
    work_ -= 4 + nodes_ / 256;
    for (auto each = changed.find_first(); each != NodeSet::npos; each = changed.find_next(each)) {
      const int node = static_cast<int>(each);
      done[node] ? rest_.remove(node) : rest_.add(node);
      charge_work(node);
      ready_[node] = !done[node] && waits_[node] == 0;
      for (const int next : graph_.nodes[node].successors) {
        waits_[next] += done[node] ? -1 : 1;
        ready_[next] = !done[next] && waits_[next] == 0;
      }
    }
  }

  /// Adding nodes in the order of their numbers reaches each closed set just once.
  void grow(int part, int state) {
    NodeSet done = layers_[part][state].done;
    std::uint64_t key = layers_[part][state].key;
    std::vector<int> added;
    for (auto next = ready_.find_first(); work_ >= 0;) {
      const bool backtracks = next == NodeSet::npos;
      if (backtracks && added.empty()) return;
      const int node = backtracks ? added.back() : static_cast<int>(next);
      work_ -= 1 + nodes_ / 2048;
      if (backtracks || has_room_for(node)) {
        done.flip(node);
        key ^= keys_[node];
        backtracks ? leave(node, added) : enter(node, added);
        if (!backtracks && may_end_here(part)) add_state(part, state, done, key);
      }
      next = ready_.find_next(node);
    }
  }

  void charge_work(int node) {
    work_ -= 1 + (length(graph_.nodes[node].nets) + length(graph_.nodes[node].successors)) / 4;
  }

  void enter(int node, std::vector<int>& added) {
    added.push_back(node);
    next_part_.add(node);
    charge_work(node);
    for (const int next : graph_.nodes[node].successors) ready_[next] = --waits_[next] == 0;
  }

  void leave(int node, std::vector<int>& added) {
    added.pop_back();
    next_part_.remove(node);
    for (const int next : graph_.nodes[node].successors) {
      ++waits_[next];
      ready_.reset(next);
    }
  }

  /// Checks only the sums that can't shrink as further nodes are added.
  [[nodiscard]] bool has_room_for(int node) const {
    const CutGraph::Node& own = graph_.nodes[node];
    const PartSums& sums = next_part_.sums();
    return sums.time + own.time <= bound_ &&
           sums.resident + own.resident + sums.saved + own.saved <= rules_.memory;
  }

  /// Whether the part is within the limits, and the later parts could still take the rest.
  [[nodiscard]] bool may_end_here(int part) const {
    const PartSums& sums = next_part_.sums();
    const PartSums& rest = rest_.sums();
    const int later = rules_.parts - part - 1;
    return rest.time - sums.time <= Int128{bound_} * later && sums.load() <= bound_ &&
           rest.nodes - sums.nodes >= (rules_.at_most ? 1 : later) && sums.fits(rules_, part) &&
           rest.resident + rest.saved - sums.resident - sums.saved <= rules_.memory * later;
  }

  void add_state(int part, int parent, const NodeSet& done, std::uint64_t key) {
    const Score score = layers_[part][parent].score.with(next_part_.sums().load());
    std::vector<State>& layer = layers_[part + 1];
    const auto [entry, is_new] = places_.try_emplace(key, length(layer));
    if (is_new) {
      layer.push_back({done, key, score, parent});
      bytes_ += bytes_per_state + nodes_ / 8;
      if (bytes_ > max_bytes) work_ = -1;
    } else if (State& known = layer[entry->second]; score < known.score) {
      known.score = score;
      known.parent = parent;
    }
  }

  [[nodiscard]] Cut trace_back() const {
    const End end = best_.value_or(End());
    Cut cut(nodes_, end.part);
    for (int part = end.part, state = end.state; part > 0; state = layers_[part--][state].parent) {
      const NodeSet& done = layers_[part][state].done;
      for (auto node = done.find_first(); node != NodeSet::npos; node = done.find_next(node))
        cut[node] = part - 1;
    }
    return cut;
  }

  const CutGraph& graph_;
  const CutRules& rules_;
  int nodes_;
  Load bound_;
  std::int64_t work_;
  std::int64_t bytes_ = 0;
  std::vector<std::uint64_t> keys_;
  /// The states, by the number of parts so far.
  std::vector<std::vector<State>> layers_;
  /// By key: the index of a state in the newest layer.
  std::unordered_map<std::uint64_t, int> places_;
  std::optional<End> best_;

  /// The closed set that is being extended, the sums of its next part, and those of all other
  /// nodes.
  NodeSet current_;
  PartAccumulator next_part_;
  PartAccumulator rest_;
  /// By node: how many of its predecessors are in neither that set nor its next part.
  std::vector<int> waits_;
  NodeSet ready_;
};

}  // namespace

Solution best_cut(const CutGraph& graph, const CutRules& rules, Load bound, std::int64_t work) {
  return ClosedSetSolver(graph, rules, bound, work).run();
}

Cut best_linear_cut(const CutGraph& graph, const CutRules& rules, std::int64_t work) {
  CutGraph chain = graph;
  Load maximum = graph.total_time();
  Load bound = maximum / rules.parts;
  for (int node = 0; node < length(chain.nodes); ++node) {
    chain.nodes[node].successors.assign(node + 1 < length(chain.nodes) ? 1 : 0, node + 1);
    bound = std::max(bound, chain.nodes[node].time);
  }
  for (const CutGraph::Net& net : graph.nets) maximum += net.cost;
  // A tight bound is so much quicker that it pays to try several.
  for (Load slack = bound / 32 + 1;; slack = slack > maximum / 4 ? maximum : 4 * slack) {
    const Load tried = slack >= maximum - bound ? maximum : bound + slack;
    Solution solution = best_cut(chain, rules, tried, work);
    if (!solution.cut.empty() || !solution.is_complete || tried == maximum)
      return std::move(solution.cut);
  }
}

}  // namespace stepcast::partition
