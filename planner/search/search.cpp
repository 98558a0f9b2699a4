#include "planner/search/search.h"

#include <algorithm>
#include <mutex>
#include <queue>

#include "core/quantity.h"
#include "planner/parallel.h"
#include "planner/search/candidate.h"
#include "scenario/config/schema.h"
#include "scenario/stragglers.h"

namespace stepcast {
namespace {

/// Work goes in rounds whose size doesn't depend on the threads, so neither does what is pruned.
constexpr int simulations_in_a_round = 16;
constexpr int tunings_worth_a_simulation = 16;

/// A layout's state. It is tuned when its turn first comes, and then simulated a tuning a turn.
struct Entry {
  Candidate candidate;
  std::optional<std::vector<LayoutTuning>> tunings;
  int simulated = 0;
  /// Of the tunings that fit: the time, the order, and the index.
  std::optional<std::tuple<Duration, int, int>> fastest;

  [[nodiscard]] Duration time() const { return std::get<0>(*fastest); }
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
      for (const int index : round) note_turn(index);
      if (options_.progress && options_.exhaustive)
        options_.progress(length(entries_) - length(queue_), length(entries_));
    }
    SearchResult result{.best = winners(), .devices = space_.devices()};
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
      found[index] = candidates_of(space_, families[index]);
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
    std::vector<int> round;
    for (int work = 0;
         work < simulations_in_a_round * tunings_worth_a_simulation && !queue_.empty();
         queue_.pop()) {
      const auto [least, index] = queue_.top();
      if (length(leaders_) == options_.top && least > leaders_.rbegin()->first) break;
      work += entries_[index].tunings ? tunings_worth_a_simulation : 1;
      round.push_back(index);
    }
    return round;
  }

  void take_turn(Entry& entry) const {
    try {
      if (!entry.tunings) {
        entry.tunings = tunings_of(space_, entry.candidate, !options_.exhaustive);
        return;
      }
      const int index = entry.simulated++;
      const Scenario scenario = read_scenario(changed(space_.given(), entry.with_tuning(index)));
      const Prediction prediction = simulate(scenario);
      if (prediction.overall.memory.total > usable_memory(scenario)) return;
      const std::tuple own{prediction.outcome.step_time, (*entry.tunings)[index].order, index};
      entry.fastest = std::min(entry.fastest.value_or(own), own);
    } catch (const InputError& error) {
      entry.candidate.error = error.what();
      if (!entry.tunings) entry.tunings.emplace();
    }
  }

  void note_turn(int index) {
    const Entry& entry = entries_[index];
    if (entry.fastest) {
      std::erase_if(leaders_, [&](const Ranked& leader) { return leader.second == index; });
      leaders_.emplace(entry.time(), index);
      if (length(leaders_) > options_.top) leaders_.erase(std::prev(leaders_.end()));
    }
    if (!entry.is_used_up() && (!entry.fastest || entry.least_time() <= entry.time()))
      queue_.emplace(entry.least_time(), index);
  }

  [[nodiscard]] std::vector<Found> winners() const {
    const std::vector<Ranked> ranked(leaders_.begin(), leaders_.end());
    std::vector<Found> best(ranked.size());
    const auto simulate_again = [&](int place) {
      const Entry& entry = entries_[ranked[place].second];
      Found& found = best[place];
      found.changes = entry.with_tuning(std::get<2>(*entry.fastest));
      found.scenario = read_scenario(changed(space_.given(), found.changes));
      found.prediction = simulate(found.scenario);
      add_stragglers(found.scenario, found.prediction);
      found.ties_with_best =
          entry.time() <= ranked[0].first.scaled(1 + found.scenario.trust.time_error);
    };
    for_each_index(length(best), simulate_again, options_.jobs);
    return best;
  }

  void count_verdicts(SearchResult& result) const {
    std::map<std::string, Illegal> illegal;
    result.layouts = length(entries_);
    result.slower_in_simulation = -length(result.best);
    for (const Entry& entry : entries_) {
      result.simulations += entry.simulated;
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
  std::vector<Entry> entries_;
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
