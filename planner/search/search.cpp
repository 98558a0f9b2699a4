#include "planner/search/search.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <queue>

#include "core/lists.h"
#include "core/quantity.h"
#include "planner/parallel.h"
#include "planner/search/candidate.h"
#include "scenario/config/schema.h"
#include "scenario/lowering_cache.h"
#include "scenario/stragglers.h"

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
  std::optional<std::vector<LayoutTuning>> tunings;
  int simulated = 0;
  /// Of the tunings that fit: the time and the order.
  std::optional<std::pair<Duration, int>> fastest;
  /// That one, while it is among the leaders.
  std::unique_ptr<Found> found;

  [[nodiscard]] Duration time() const { return fastest->first; }
  [[nodiscard]] bool is_used_up() const { return tunings && simulated == length(*tunings); }
  [[nodiscard]] Duration least_time() const {
    return tunings ? (*tunings)[simulated].least_time : candidate.least_time;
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

  SearchResult run() && {
    list_layouts();
    for (std::vector<int> round = next_round(); !round.empty(); round = next_round()) {
      for_each_index(
          length(round), [&](int place) { take_turn(entries_[round[place]]); }, options_.jobs);
      std::erase_if(leaders_, [&](const Ranked& leader) { return contains(round, leader.second); });
      for (const int index : round) note_turn(index);
      if (options_.progress && options_.exhaustive)
        options_.progress(length(entries_) - length(queue_), length(entries_));
    }
    SearchResult result{.best = take_winners(), .devices = space_.devices()};
    count_verdicts(result);
    return result;
  }

 private:
  using Ranked = std::pair<Duration, int>;

  void list_layouts() {
    const std::vector<Changes> families = space_.families();
    std::vector<std::vector<Candidate>> found(families.size());
    std::mutex turn;
    int done = 0;
    const auto bound_family = [&](int index) {
      found[index] = candidates_of(space_, families[index], !options_.exhaustive);
      const std::scoped_lock lock(turn);
      if (options_.progress && !options_.exhaustive) options_.progress(++done, length(families));
    };
    for_each_index(length(families), bound_family, options_.jobs);
    for (std::vector<Candidate>& family : found) {
      for (Candidate& candidate : family) {
        if (candidate.error.empty() && (candidate.may_fit || options_.exhaustive))
          queue_.emplace(options_.exhaustive ? Duration() : candidate.least_time, length(entries_));
        entries_.push_back({std::move(candidate)});
      }
    }
  }

  std::vector<int> next_round() {
    const int size =
        std::clamp(simulations_ / 4, fewest_simulations_in_a_round, most_simulations_in_a_round);
    std::vector<int> round;
    for (int work = 0; work < size * tunings_worth_a_simulation && !queue_.empty(); queue_.pop()) {
      const auto [least, index] = queue_.top();
      if (length(leaders_) == options_.top && least > leaders_.rbegin()->first) break;
      work += entries_[index].tunings ? tunings_worth_a_simulation : 1;
      simulations_ += entries_[index].tunings ? 1 : 0;
      round.push_back(index);
    }
    return round;
  }

  void take_turn(Entry& entry) {
    try {
      if (!entry.tunings) {
        entry.tunings = tunings_of(space_, entry.candidate, !options_.exhaustive);
        return;
      }
      const int index = entry.simulated++;
      auto found = std::make_unique<Found>(Found{entry.with_tuning(index)});
      found->scenario = read_scenario(changed(space_.given(), found->changes));
      found->prediction = simulate(found->scenario, {}, &cache_);
      if (found->prediction.overall.memory.total > usable_memory(found->scenario)) return;
      const std::pair own{found->prediction.outcome.step_time, (*entry.tunings)[index].order};
      if (entry.fastest && *entry.fastest < own) return;
      entry.fastest = own;
      entry.found = std::move(found);
    } catch (const InputError& error) {
      entry.candidate.error = error.what();
      if (!entry.tunings) entry.tunings.emplace();
    }
  }

  void note_turn(int index) {
    const Entry& entry = entries_[index];
    if (entry.fastest) {
      leaders_.emplace(entry.time(), index);
      if (length(leaders_) > options_.top)
        entries_[leaders_.extract(std::prev(leaders_.end())).value().second].found.reset();
    }
    if (!entry.is_used_up() && (!entry.fastest || entry.least_time() <= entry.time()))
      queue_.emplace(entry.least_time(), index);
  }

  std::vector<Found> take_winners() {
    std::vector<Found> best;
    for (const auto& [time, index] : leaders_) {
      Found& found = best.emplace_back(std::move(*entries_[index].found));
      found.ties_with_best =
          time <= leaders_.begin()->first.scaled(1 + found.scenario.trust.time_error);
    }
    for_each_index(
        length(best),
        [&](int place) { add_stragglers(best[place].scenario, best[place].prediction); },
        options_.jobs);
    return best;
  }

  void count_verdicts(SearchResult& result) const {
    std::map<std::string, Illegal> illegal;
    result.layouts = length(entries_);
    result.simulations = simulations_;
    result.slower_in_simulation = -length(result.best);
    for (const Entry& entry : entries_) {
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
  std::vector<Entry> entries_;
  int simulations_ = 0;
  /// The entries that wait for a turn, by their bounds, and the fastest so far, by their times.
  std::priority_queue<Ranked, std::vector<Ranked>, std::greater<>> queue_;
  std::set<Ranked> leaders_;
};

bool has_legal_layouts(const SearchResult& result) {
  return !result.best.empty() || result.out_of_memory > 0;
}

}  // namespace

SearchResult search(const Study& study, const Settings& given, const SearchOptions& options) {
  SearchResult result = Search(study, given, options).run();
  if (has_legal_layouts(result)) return result;
  throw InputError({study.source()},
                   "no layout on " + with_commas(result.devices) + " devices is legal. " +
                       (result.illegal.empty() ? "Fix fewer keys."
                                               : "Most often: " + result.illegal.front().example));
}

std::optional<int> devices_that_fit(const Study& study, Settings given, int devices, int jobs) {
  const std::int64_t most = parse_count(find_key("cluster.devices")->type.most);
  for (devices *= 2; devices <= most; devices *= 2) {
    given.set("cluster.devices", std::to_string(devices));
    const SearchOptions options{.top = 1, .jobs = jobs};
    const SearchResult result = Search(study, given, options).run();
    if (!result.best.empty()) return devices;
    if (!has_legal_layouts(result)) break;
  }
  return std::nullopt;
}

}  // namespace stepcast
