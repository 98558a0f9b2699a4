#include "tools/search/search.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <memory>
#include <mutex>
#include <queue>

#include "core/activity.h"
#include "core/lists.h"
#include "core/parallel.h"
#include "core/quantity.h"
#include "scenario/config/schema.h"
#include "scenario/lowering_cache.h"
#include "scenario/stragglers.h"
#include "tools/search/fewer_devices.h"

namespace stepcast {
namespace {

/// Work goes in rounds whose size doesn't depend on the threads, so neither does what is pruned.
/// They grow with the work that is done, so that only a small part of it can be in vain.
constexpr int fewest_simulations_in_a_round = 2;
constexpr int most_simulations_in_a_round = 16;
constexpr int tunings_worth_a_simulation = 16;

/// A layout's state. It is tuned when its turn first comes, and then simulated a tuning a turn.
struct Entry {
  Candidate candidate;
  /// The devices that it leaves unused, its family's place, and its own in that. It settles ties.
  std::array<int, 3> order{};
  Objective score;
  std::optional<std::vector<LayoutTuning>> tunings;
  int simulated = 0;
  /// Of the tunings that fit: the score and the order.
  std::optional<std::pair<double, int>> fastest;
  /// That one, while it is among the leaders.
  std::unique_ptr<Found> found;

  [[nodiscard]] bool uses_all_devices() const { return order.front() == 0; }
  [[nodiscard]] bool is_used_up() const { return tunings && simulated == length(*tunings); }
  [[nodiscard]] double least_score() const {
    return score.least(
        in_seconds(tunings ? (*tunings)[simulated].least_time : candidate.least_time));
  }
  [[nodiscard]] Changes with_tuning(int index) const {
    Changes all = (*tunings)[index].changes;
    all.insert(candidate.changes.begin(), candidate.changes.end());
    return all;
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
      : study_(study), space_(given, study.search()), options_(options) {}

  /// Over layouts on at least `fewest` devices.
  SearchResult run(int fewest) {
    std::vector<LayoutFamily> families;
    for (Changes& changes : space_.families(space_.devices()))
      families.push_back({std::move(changes), space_.devices(), length(families)});
    std::optional<FewerDevices> fewer = open_smaller_counts(fewest);
    add_families(families, fewer, options_.exhaustive ? nullptr : options_.progress);
    while (play_round()) {
    }
    if (!leaders_.empty()) best_on_all_devices_ = leaders_.begin()->score;
    if (fewer && is_cluster_sound()) {
      const Activity activity("trying layouts on fewer devices");
      do {
        const double limit = queue_.empty() ? cutoff() : std::min(cutoff(), queue_.top().first);
        families = fewer->take(limit, cutoff());
        add_families(families, fewer, nullptr);
      } while (!families.empty() || play_round());
    }
    SearchResult result{
        .best = take_winners(), .devices = space_.devices(), .fixed_keys = space_.fixed_keys()};
    count_verdicts(result);
    return result;
  }

  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }

 private:
  using Ranked = std::pair<double, int>;
  struct Leader {
    double score = 0;
    std::array<int, 3> order{};
    int index = 0;

    auto operator<=>(const Leader&) const = default;
  };

  std::optional<FewerDevices> open_smaller_counts(int fewest) {
    try {
      return FewerDevices(space_, fewest, !options_.exhaustive);
    } catch (const InputError& error) {
      obstacle_ = study_.cause_of(error);
      return std::nullopt;
    }
  }

  /// A job in one domain reads nothing of the fabric, and must not hide a mistake in it.
  bool is_cluster_sound() {
    const auto is_legal = [](const Entry& entry) { return entry.candidate.error.empty(); };
    try {
      if (std::ranges::none_of(entries_, is_legal)) read_whole_fabric(space_.given());
    } catch (const InputError& error) {
      obstacle_ = study_.cause_of(error);
    }
    return obstacle_.empty();
  }

  void add_families(const std::vector<LayoutFamily>& families, std::optional<FewerDevices>& fewer,
                    const std::function<void(int, int)>& progress) {
    std::vector<std::vector<Candidate>> found(families.size());
    std::mutex turn;
    int done = 0;
    const auto bound_family = [&](int index) {
      found[index] = candidates_of(space_, families[index].changes, !options_.exhaustive);
      const std::scoped_lock lock(turn);
      if (progress) progress(++done, length(families));
    };
    for_each_index(length(families), bound_family, options_.jobs);
    for (int index = 0; index < length(families); ++index) {
      if (fewer && !options_.exhaustive) fewer->learn(families[index], found[index]);
      add_entries(families[index], std::move(found[index]));
    }
  }

  void add_entries(const LayoutFamily& family, std::vector<Candidate> candidates) {
    const Objective score(space_.given(), family.devices);
    for (int place = 0; place < length(candidates); ++place) {
      const Entry& entry =
          entries_.emplace_back(Entry{std::move(candidates[place]),
                                      {space_.devices() - family.devices, family.place, place},
                                      score});
      if (entry.candidate.error.empty() && (entry.candidate.may_fit || options_.exhaustive))
        queue_.emplace(options_.exhaustive ? 0 : entry.least_score(), length(entries_) - 1);
    }
  }

  /// No layout with a higher score can be among the best.
  [[nodiscard]] double cutoff() const {
    return std::min(best_on_all_devices_.value_or(HUGE_VAL),
                    length(leaders_) == options_.top ? leaders_.rbegin()->score : HUGE_VAL);
  }

  /// Returns whether any entry was worth a turn.
  bool play_round() {
    const std::vector<int> round = next_round();
    for_each_index(
        length(round), [&](int place) { take_turn(entries_[round[place]]); }, options_.jobs);
    std::erase_if(leaders_, [&](const Leader& leader) { return contains(round, leader.index); });
    for (const int index : round) note_turn(index);
    if (options_.progress && options_.exhaustive)
      options_.progress(length(entries_) - length(queue_), length(entries_));
    return !round.empty();
  }

  std::vector<int> next_round() {
    const int size =
        std::clamp(simulations_ / 4, fewest_simulations_in_a_round, most_simulations_in_a_round);
    std::vector<int> round;
    for (int work = 0; work < size * tunings_worth_a_simulation && !queue_.empty(); queue_.pop()) {
      const auto [least, index] = queue_.top();
      if (least > cutoff()) break;
      work += entries_[index].tunings ? tunings_worth_a_simulation : 1;
      simulations_ += entries_[index].tunings ? 1 : 0;
      round.push_back(index);
    }
    return round;
  }

  void take_turn(Entry& entry) {
    try {
      if (!entry.tunings) {
        if (!options_.allows_idle_devices &&
            idle_devices(read_scenario(changed(space_.given(), entry.candidate.changes))) > 0)
          throw InputError("it idles devices in its racks that the cluster doesn't have.");
        entry.tunings = tunings_of(space_, entry.candidate, !options_.exhaustive);
        return;
      }
      const int index = entry.simulated++;
      auto found = std::make_unique<Found>(Found{entry.with_tuning(index)});
      found->scenario = read_scenario(changed(space_.given(), found->changes));
      found->prediction = simulate(found->scenario, {}, &cache_);
      if (found->prediction.overall.memory.total > usable_memory(found->scenario)) return;
      found->score = entry.score.of(found->prediction.step_seconds);
      const std::pair own{found->score, (*entry.tunings)[index].order};
      if (entry.fastest && *entry.fastest < own) return;
      entry.fastest = own;
      entry.found = std::move(found);
    } catch (const InputError& error) {
      entry.candidate.error = error.what();
      if (!entry.tunings) entry.tunings.emplace();
    }
  }

  void note_turn(int index) {
    Entry& entry = entries_[index];
    if (entry.fastest && (entry.uses_all_devices() || !best_on_all_devices_ ||
                          entry.fastest->first < *best_on_all_devices_)) {
      leaders_.insert({entry.fastest->first, entry.order, index});
      if (length(leaders_) > options_.top)
        entries_[leaders_.extract(std::prev(leaders_.end())).value().index].found.reset();
    } else {
      entry.found.reset();
    }
    if (!entry.is_used_up() && (!entry.fastest || entry.least_score() <= entry.fastest->first))
      queue_.emplace(entry.least_score(), index);
  }

  std::vector<Found> take_winners() {
    std::vector<Found> best;
    for (const Leader& leader : leaders_) {
      Found& found = best.emplace_back(std::move(*entries_[leader.index].found));
      found.ties_with_best =
          found.score <= best.front().score * (1 + found.scenario.trust.time_error);
    }
    for_each_index(
        length(best),
        [&](int place) { add_stragglers(best[place].scenario, best[place].prediction); },
        options_.jobs);
    return best;
  }

  void count_verdicts(SearchResult& result) const {
    std::map<std::string, Illegal> illegal;
    result.simulations = simulations_;
    result.slower_in_simulation = -length(result.best);
    for (const Entry& entry : entries_) {
      // Which of these were listed at all depends on the pruning.
      if (best_on_all_devices_ && !entry.uses_all_devices() && !entry.fastest) continue;
      ++result.layouts;
      if (entry.fastest) {
        ++result.slower_in_simulation;
      } else if (!entry.candidate.error.empty()) {
        const std::string cause = study_.cause_of(std::runtime_error(entry.candidate.error));
        ++illegal.try_emplace(kind_of_error(cause), Illegal{cause}).first->second.count;
      } else {
        ++(entry.is_used_up() || !entry.candidate.may_fit ? result.out_of_memory
                                                          : result.slower_by_bound);
      }
    }
    for (const auto& entry : illegal) result.illegal.push_back(entry.second);
    std::ranges::stable_sort(result.illegal, std::greater(), &Illegal::count);
  }

  const Study& study_;
  SearchSpace space_;
  const SearchOptions& options_;
  LoweringCache cache_;
  std::deque<Entry> entries_;
  int simulations_ = 0;
  /// The entries that wait for a turn, by their bounds, and the best so far.
  std::priority_queue<Ranked, std::vector<Ranked>, std::greater<>> queue_;
  std::set<Leader> leaders_;
  /// Once it is known.
  std::optional<double> best_on_all_devices_;
  /// What rules out every layout on fewer devices, if anything does.
  std::string obstacle_;
};

bool has_legal_layouts(const SearchResult& result) {
  return !result.best.empty() || result.out_of_memory > 0;
}

}  // namespace

SearchResult search(const Study& study, const Settings& given, const SearchOptions& options) {
  Search search(study, given, options);
  SearchResult result = search.run(1);
  if (has_legal_layouts(result)) return result;
  std::string cause = search.obstacle();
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
  const std::int64_t most = parse_count(find_key("cluster.devices")->type.most);
  given.set("cluster.unused_devices", "0");
  // The numbers between take many times as long to try, so they are the last resort.
  for (const bool tries_between : {false, true}) {
    for (int fewer = devices; 2 * fewer <= most; fewer *= 2) {
      given.set("cluster.devices", std::to_string(2 * fewer));
      const SearchOptions options{.top = 1, .jobs = jobs};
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
