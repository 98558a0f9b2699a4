// `training.batch_tolerance`: a search for each of a few batches that suit the devices.

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/lists.h"
#include "tools/search/search.h"

namespace stepcast {
namespace {

/// Each takes a whole search.
constexpr int max_other_batches = 2;

/// dp x pp should divide the batch, and is the devices over tp x sp. So the best batches are
/// multiples of the largest divisors of the devices, and the larger they are the faster.
std::vector<int> other_batches(const Settings& given, int devices) {
  const int batch = given.count("training.global_batch");
  const double tolerance = parse_number(given.text_or_default("training.batch_tolerance"));
  const auto change = static_cast<int>(std::floor(batch * tolerance + 1e-9));
  std::vector<int> batches;
  const KeyValues units = divisors(devices);
  for (const std::string& text : std::views::reverse(units)) {
    const auto unit = static_cast<int>(parse_count(text));
    const int multiple = (batch + change) / unit * unit;
    if (multiple >= batch - change && multiple != batch && !contains(batches, multiple))
      batches.push_back(multiple);
    // Smaller units only give batches that divide worse.
    if (length(batches) == max_other_batches || batch % unit == 0) break;
  }
  return batches;
}

void merge_results(SearchResult& all, SearchResult more) {
  std::ranges::move(more.best, std::back_inserter(all.best));
  std::ranges::move(more.illegal, std::back_inserter(all.illegal));
  for (const auto count :
       {&SearchResult::layouts, &SearchResult::out_of_memory, &SearchResult::slower_by_bound,
        &SearchResult::slower_in_simulation, &SearchResult::simulations})
    all.*count += more.*count;
}

}  // namespace

SearchResult search(const Study& study, const Settings& given, const SearchOptions& options) {
  const std::string key = "training.global_batch";
  std::vector<int> batches = other_batches(given, SearchSpace(given, study.search()).devices());
  if (batches.empty()) return search_one_batch(study, given, options);
  batches.insert(batches.begin(), given.count(key));
  std::optional<SearchResult> all;
  for (const int batch : batches) {
    const Changes change{{key, std::to_string(batch)}};
    try {
      SearchResult result = search_one_batch(study, changed(given, change), options);
      for (RankedLayout& found : result.best) {
        found.changes.insert(*change.begin());
        // A run has the same tokens whatever its batch, and a step doesn't.
        if (!given.has("training.tokens")) found.score *= 1.0 * batches.front() / batch;
      }
      if (all) {
        merge_results(*all, std::move(result));
      } else {
        all = std::move(result);
      }
    } catch (const InputError&) {
      if (!all && batch == batches.back()) throw;
    }
  }
  std::vector<RankedLayout>& best = all.value().best;
  std::ranges::stable_sort(best, {}, &RankedLayout::score);
  const int kept = std::min(length(best), options.top);
  all->slower_in_simulation += length(best) - kept;
  best.resize(kept);
  mark_ties(best);
  return std::move(*all);
}

}  // namespace stepcast
