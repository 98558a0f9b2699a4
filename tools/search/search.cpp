#include "tools/search/search.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "core/activity.h"
#include "core/lists.h"
#include "core/parallel.h"
#include "scenario/config/schema.h"
#include "scenario/lowering_cache.h"
#include "scenario/stragglers.h"
#include "tools/search/families.h"
#include "tools/search/family_queue.h"
#include "tools/search/leaderboard.h"
#include "tools/search/neighbours.h"
#include "tools/search/refine.h"
#include "tools/search/tunings.h"

namespace stepcast {
namespace {

/// Work goes in rounds whose size doesn't depend on the threads, so that pruning doesn't either.
/// Rounds grow with the work already done, so that only a small share of it can be wasted.
constexpr int min_round_simulations = 8;
constexpr int max_round_simulations = 32;
/// A simulation takes about as long as listing the tunings of this many layouts.
constexpr int simulation_cost = 16;

/// A layout in the search. Its first evaluation lists its tunings, and each later one simulates
/// one.
struct SearchNode {
  Candidate candidate;
  /// Breaks ties: the devices that it leaves unused, its family's index, and its own in that.
  std::array<int, 3> order{};
  Objective score;
  FamilyBound family;
  std::optional<TuningQueue> tunings;
  /// Of the best tuning that fits: its score, and to break ties its policy and its place.
  std::optional<std::tuple<double, int, int>> fastest;
  /// Its result, kept only while it is among the top layouts.
  std::unique_ptr<RankedLayout> found;

  [[nodiscard]] bool uses_all_devices() const { return order.front() == 0; }
  [[nodiscard]] bool is_exhausted() const { return tunings && tunings->empty(); }
  [[nodiscard]] double best_score() const { return std::get<0>(fastest.value()); }
  [[nodiscard]] double score_bound() const {
    return score.lower_bound(
        in_seconds(tunings ? tunings->front().time_bound : *candidate.time_bound));
  }
};

/// Errors that differ only in their numbers and advice are of one kind.
std::string kind_of_error(const std::string& cause) {
  std::string kind = cause.substr(0, cause.find(". "));
  std::erase_if(kind, [](unsigned char letter) { return std::isdigit(letter) != 0; });
  return kind;
}

class Search {
 public:
  Search(const Study& study, const Settings& given, const SearchOptions& options)
      : study_(study),
        space_(given, study.search()),
        options_(options),
        kept_(options.refines ? std::max(options.top, refined_layouts) : options.top) {}

  /// Searches the layouts on at least `min_devices` devices.
  SearchResult run(int min_devices) {
    try {
      bounds_.emplace(space_, lister_, state_, options_.passes);
    } catch (const InputError& error) {
      blocking_error_ = study_.cause_of(error);
    }
    FamilyQueue on_all(space_, lister_, pruning_bounds(), {space_.devices()}, options_.jobs);
    std::optional<FamilyQueue> on_fewer;
    // All sizes share one order, since the best on fewer devices may rule out most on all of them.
    do {
      if (!on_fewer && has_legal_layout_) list_fewer(min_devices, on_fewer);
      report_progress(on_all.families_listed() - on_all.families_open(), on_all.families_listed());
    } while (add_next(on_all, on_all_.cutoff()) ||
             (on_fewer && add_next(*on_fewer, cutoff_on_fewer())) || run_round());
    find_a_legal_layout(on_all);
    report_progress(on_all.families_listed(), on_all.families_listed());
    if (!on_fewer && is_fabric_valid()) {
      const Activity activity("trying layouts on fewer devices");
      list_fewer(min_devices, on_fewer);
      while (on_fewer && (add_next(*on_fewer, cutoff_on_fewer()) || run_round())) {
      }
      if (on_fewer) find_a_legal_layout(*on_fewer);
    }
    SearchResult result{.best = take_winners(),
                        .devices = space_.devices(),
                        .fixed_keys = space_.fixed_keys(),
                        .layouts = on_all.layouts_too_large() + on_all.layouts_too_slow(),
                        .out_of_memory = on_all.layouts_too_large(),
                        .slower_by_bound = on_all.layouts_too_slow()};
    count_rejections(result);
    return result;
  }

  [[nodiscard]] const std::string& blocking_error() const { return blocking_error_; }

 private:
  FamilyBounds* pruning_bounds() { return bounds_ && !options_.exhaustive ? &*bounds_ : nullptr; }

  void report_progress(int done, int total) const {
    if (options_.progress) options_.progress(done, total);
  }

  /// A job in one domain reads nothing of the fabric, and must not hide a mistake in it.
  bool is_fabric_valid() {
    try {
      if (!has_legal_layout_) read_whole_fabric(space_.given());
    } catch (const InputError& error) {
      blocking_error_ = study_.cause_of(error);
    }
    return blocking_error_.empty();
  }

  void list_fewer(int min_devices, std::optional<FamilyQueue>& families) {
    if (!bounds_) return;
    FamilyBounds* bounds = pruning_bounds();
    std::set<int> counts = lister_.smaller_counts();
    std::erase_if(counts, [&](int devices) {
      return devices < min_devices ||
             (bounds != nullptr && has_legal_layout_ && !bounds->may_fit_on(devices));
    });
    families.emplace(space_, lister_, bounds, counts, options_.jobs);
  }

  /// Adds the families that are due before the next node, and forgets those above `hopeless`.
  /// Returns whether there were any.
  bool add_next(FamilyQueue& families, double hopeless) {
    const double limit = std::min(cutoff(), hopeless);
    const double due = queue_.empty() ? limit : std::min(limit, queue_.top().first);
    return add_families(families.take(due, limit, hopeless));
  }

  /// So that a job which can't fit is told from one that is illegal.
  void find_a_legal_layout(FamilyQueue& families) {
    while (!has_legal_layout_ && add_families(families.take_too_large())) {
      while (run_round()) {
      }
    }
  }

  /// Returns whether there were any.
  bool add_families(const std::vector<QueuedFamily>& families) {
    std::vector<std::vector<Candidate>> found(families.size());
    const auto bound_family = [&](int index) {
      const QueuedFamily& family = families[index];
      found[index] =
          candidates_of(space_, lister_.changes_of(family), options_.exhaustive ? nullptr : &state_,
                        family.bound.switches());
    };
    for_each_index(length(families), bound_family, options_.jobs);
    for (int index = 0; index < length(families); ++index)
      add_nodes(families[index], std::move(found[index]));
    return !families.empty();
  }

  void add_nodes(const QueuedFamily& family, std::vector<Candidate> candidates) {
    const Objective score(space_.given(), family.devices, family.batch);
    for (int place = 0; place < length(candidates); ++place) {
      const SearchNode& node =
          nodes_.emplace_back(SearchNode{std::move(candidates[place]),
                                         {space_.devices() - family.devices, family.place, place},
                                         score,
                                         family.bound});
      has_legal_layout_ = has_legal_layout_ || node.candidate.error.empty();
      if (node.candidate.error.empty() && (node.candidate.time_bound || options_.exhaustive))
        queue_.emplace(options_.exhaustive ? 0 : node.score_bound(), length(nodes_) - 1);
    }
  }

  /// Those on fewer devices count only if they beat the best on all.
  [[nodiscard]] std::vector<Ranking> leaders() const {
    std::vector<Ranking> all(on_all_.rows().begin(), on_all_.rows().end());
    std::ranges::copy_if(on_fewer_.rows(), std::back_inserter(all),
                         [&](const Ranking& each) { return each.score < on_all_.best(); });
    std::ranges::sort(all);
    all.resize(std::min(length(all), kept_));
    return all;
  }

  /// Nothing with a higher score needs a look for now. This may rise again, when a layout on all
  /// devices overtakes several on fewer.
  [[nodiscard]] double cutoff() const {
    const std::vector<Ranking> all = leaders();
    return length(all) == kept_ ? all.back().score : HUGE_VAL;
  }
  /// This never rises.
  [[nodiscard]] double cutoff_on_fewer() const {
    return std::min(on_all_.best(), on_fewer_.cutoff());
  }

  /// Returns whether any node was below the cutoff.
  bool run_round() {
    // A round may be empty although it has dropped nodes, behind which families are now due.
    const std::size_t queued = queue_.size();
    const std::vector<int> round = next_round();
    const bool has_taken_any = queue_.size() < queued;
    for_each_index(
        length(round), [&](int place) { evaluate(nodes_[round[place]]); }, options_.jobs);
    on_all_.remove(round);
    on_fewer_.remove(round);
    for (const int index : round) record(index);
    return has_taken_any;
  }

  std::vector<int> next_round() {
    const int size = std::clamp(simulations_ / 4, min_round_simulations, max_round_simulations);
    const double limit = cutoff();
    std::vector<int> round;
    for (int work = 0; work < size * simulation_cost && !queue_.empty(); queue_.pop()) {
      const auto [bound, index] = queue_.top();
      if (bound > limit) break;
      const SearchNode& node = nodes_[index];
      if (!node.uses_all_devices() && bound > cutoff_on_fewer()) continue;
      work += node.tunings ? simulation_cost : 1;
      simulations_ += node.tunings && node.tunings->front().may_fit ? 1 : 0;
      round.push_back(index);
    }
    return round;
  }

  void evaluate(SearchNode& node) {
    try {
      if (!node.tunings) {
        if (!options_.allows_idle_devices &&
            idle_devices(read_bare_scenario(changed(space_.given(), node.candidate.changes))) > 0)
          throw InputError("it idles devices in its racks that the cluster doesn't have.");
        node.tunings.emplace(space_, node.candidate, !options_.exhaustive);
        return;
      }
      const LayoutTuning tuning = node.tunings->take();
      if (tuning.may_fit && try_tuning(node, tuning)) return node.tunings->note_fit(tuning);
      node.tunings->go_beyond(tuning, space_, node.candidate, node.family);
    } catch (const InputError& error) {
      node.candidate.error = error.what();
      if (!node.tunings) node.tunings.emplace();
    }
  }

  /// Returns false if it doesn't fit.
  bool try_tuning(SearchNode& node, const LayoutTuning& tuning) {
    auto found = std::make_unique<RankedLayout>(
        RankedLayout{overlaid(node.candidate.changes, tuning.changes)});
    found->scenario = read_scenario(changed(space_.given(), found->changes));
    if (space_.avoidable_violation(found->scenario.job, found->scenario.settings) != nullptr)
      return false;
    // The splits that a simulation of `balanced` would also try are tunings of their own.
    const bool has_own_splits = space_.is_open("parallel.stage_split");
    found->prediction = simulate(found->scenario, {}, &cache_,
                                 has_own_splits ? SplitChoice::planned : SplitChoice::best);
    if (found->prediction.overall.memory.total > usable_memory(found->scenario)) return false;
    found->score = node.score.of(found->prediction.step_seconds);
    const std::tuple own{found->score, tuning.policy, tuning.place};
    if (!node.fastest || own < *node.fastest) {
      node.fastest = own;
      node.found = std::move(found);
    }
    return true;
  }

  void record(int index) {
    SearchNode& node = nodes_[index];
    if (node.fastest) {
      Leaderboard& board = node.uses_all_devices() ? on_all_ : on_fewer_;
      if (const std::optional<int> dropped = board.add({node.best_score(), node.order, index}))
        nodes_[*dropped].found.reset();
    }
    if (!node.is_exhausted() && (!node.fastest || node.score_bound() <= node.best_score()))
      queue_.emplace(node.score_bound(), index);
  }

  /// So that `run` gives the same figures.
  void try_other_splits(RankedLayout& layout) {
    if (layout.prediction.step.other_splits.empty()) return;
    layout.prediction = simulate(layout.scenario, {}, &cache_);
    layout.score = Objective(space_.given(), layout.scenario).of(layout.prediction.step_seconds);
  }

  std::vector<RankedLayout> take_winners() {
    std::vector<RankedLayout> best;
    const std::vector<Ranking> rankings = leaders();
    best.reserve(rankings.size());
    for (const Ranking& ranking : rankings) best.push_back(std::move(*nodes_[ranking.index].found));
    for_each_index(length(best), [&](int place) { try_other_splits(best[place]); }, options_.jobs);
    std::ranges::stable_sort(best, {}, &RankedLayout::score);
    if (options_.refines) {
      const int before = length(best);
      simulations_ += add_neighbouring_layouts(space_, best, cache_, options_);
      added_layouts_ = length(best) - before;
      simulations_ += refine(space_, best, cache_, options_);
    }
    const auto leaves_some = [](const RankedLayout& each) {
      return unused_devices(each.scenario.settings) > 0;
    };
    const auto on_all = std::ranges::find_if_not(best, leaves_some);
    best.erase(std::remove_if(on_all, best.end(), leaves_some), best.end());
    best.resize(std::min(length(best), options_.top));
    mark_ties(best);
    for_each_index(
        length(best),
        [&](int place) { add_stragglers(best[place].scenario, best[place].prediction); },
        options_.jobs);
    return best;
  }

  void count_rejections(SearchResult& result) const {
    std::map<std::string, IllegalLayouts> illegal;
    result.simulations = simulations_;
    result.layouts += added_layouts_;
    result.slower_in_simulation = added_layouts_ - length(result.best);
    // Nodes were added by their bounds, on which the example of an error must not depend.
    std::vector<std::reference_wrapper<const SearchNode>> in_order(nodes_.begin(), nodes_.end());
    std::ranges::sort(in_order, {}, &SearchNode::order);
    for (const SearchNode& node : in_order) {
      // Which layouts on fewer devices were listed at all depends on the pruning.
      if (!result.best.empty() && !node.uses_all_devices() && !node.fastest) continue;
      ++result.layouts;
      if (node.fastest) {
        ++result.slower_in_simulation;
      } else if (!node.candidate.error.empty()) {
        const std::string cause = study_.cause_of(std::runtime_error(node.candidate.error));
        ++illegal.try_emplace(kind_of_error(cause), IllegalLayouts{cause}).first->second.count;
      } else {
        ++(node.is_exhausted() || !node.candidate.time_bound ? result.out_of_memory
                                                             : result.slower_by_bound);
      }
    }
    for (const auto& entry : illegal) result.illegal.push_back(entry.second);
    std::ranges::stable_sort(result.illegal, std::greater(), &IllegalLayouts::count);
  }

  const Study& study_;
  SearchSpace space_;
  FamilyLister lister_{space_};
  const SearchOptions& options_;
  /// How many layouts the first step keeps.
  int kept_;
  LoweringCache cache_;
  StateBound state_;
  std::optional<FamilyBounds> bounds_;
  bool has_legal_layout_ = false;
  std::deque<SearchNode> nodes_;
  int simulations_ = 0;
  /// Those that no node stands for.
  int added_layouts_ = 0;
  /// Indices of the open nodes, by their bounds.
  BoundQueue queue_;
  Leaderboard on_all_{kept_};
  Leaderboard on_fewer_{kept_};
  /// The error that rules out every layout on fewer devices, if there is one.
  std::string blocking_error_;
};

bool has_legal_layouts(const SearchResult& result) {
  return !result.best.empty() || result.out_of_memory > 0;
}

}  // namespace

void mark_ties(std::vector<RankedLayout>& best) {
  for (RankedLayout& each : best)
    each.ties_with_best =
        each.score <= best.front().score * (1 + each.scenario.error_estimate.time_error);
}

SearchResult search(const Study& study, const Settings& given, const SearchOptions& options) {
  Search search(study, given, options);
  SearchResult result = search.run(1);
  if (has_legal_layouts(result)) return result;
  std::string cause = search.blocking_error();
  if (cause.empty()) {
    cause = result.illegal.empty() ? "Fix fewer keys."
                                   : "Most often: " + result.illegal.front().example;
    if (!result.fixed_keys.empty())
      cause += fmt::format(" The config holds fixed: {}.", fmt::join(result.fixed_keys, ", "));
  } else {
    cause = "The cause: " + cause;
  }
  throw InputError({study.source()},
                   fmt::format("no layout on {} is legal, nor one on fewer. {}",
                               counted(result.devices, "device", "devices"), cause));
}

std::optional<int> devices_that_fit(const Study& study, Settings given, int devices, int jobs) {
  const std::int64_t max_devices = device_limit();
  given.set("cluster.unused_devices", "0");
  // The numbers between take many times as long to try, so they are the last resort.
  for (const bool tries_between : {false, true}) {
    for (int fewer = devices; 2 * fewer <= max_devices; fewer *= 2) {
      given.set("cluster.devices", std::to_string(2 * fewer));
      const SearchOptions options{.top = 1, .jobs = jobs, .refines = false};
      const SearchResult result =
          Search(study, given, options).run(tries_between ? fewer + 1 : 2 * fewer);
      if (!result.best.empty())
        return result.best.front().scenario.settings.count("cluster.devices");
      if (!has_legal_layouts(result)) break;
    }
  }
  return std::nullopt;
}

}  // namespace stepcast
