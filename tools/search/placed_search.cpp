// `search --place`: the best layouts, with their ranks mapped to devices.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "core/parallel.h"
#include "scenario/stragglers.h"
#include "tools/partition/mapping/mapping.h"
#include "tools/search/search.h"

namespace stepcast {
namespace {

/// Placing changes the order of the layouts, so at least this many are placed.
constexpr int min_placed_layouts = 8;
/// How many mappings are simulated for each layout. Most of them prevent folding, so each is slow.
constexpr int max_simulated_mappings = 3;
constexpr const char* placement_key = "parallel.placement";

Scenario placed(const Settings& given, Changes changes, const partition::Mapping& mapping) {
  changes[placement_key] = fmt::format("{}", fmt::join(mapping, " "));
  return read_scenario(changed(given, changes));
}

void place(const Settings& given, const partition::DeviceSpeeds& speeds,
           const partition::Mapping& start, int jobs, RankedLayout& found) {
  // The time limit is out of reach, so that the result is deterministic.
  partition::Mappings mappings =
      map_ranks(partition::traffic_of(found.prediction.step.program, found.scenario.device), speeds,
                {start}, {.time_limit = std::chrono::hours(24), .jobs = jobs});
  std::erase(mappings.found, start);
  std::vector<RankedLayout> tried(std::min(length(mappings.found), max_simulated_mappings));
  const auto simulate_one = [&](int index) {
    tried[index].scenario = placed(given, found.changes, mappings.found[index]);
    tried[index].prediction = simulate(tried[index].scenario);
  };
  for_each_index(length(tried), simulate_one, jobs);

  const auto best = std::ranges::min_element(
      tried, {}, [](const RankedLayout& each) { return each.prediction.step_seconds; });
  if (best == tried.end() || best->prediction.step_seconds >= found.prediction.step_seconds ||
      best->prediction.overall.memory.total > usable_memory(best->scenario))
    return;
  found.changes[placement_key] = best->scenario.settings.text(placement_key);
  found.scenario = std::move(best->scenario);
  found.prediction = std::move(best->prediction);
  found.score = Objective(given, found.scenario).of(found.prediction.step_seconds);
  add_stragglers(found.scenario, found.prediction);
}

}  // namespace

SearchResult search_and_place(const Study& study, const SearchOptions& options) {
  const SearchSpace space(study.settings(), study.search());
  const Settings& given = space.given();
  if (given.has(placement_key) ||
      std::ranges::count(study.search(), placement_key, &Variable::key) > 0)
    throw given.error({placement_key}, "--place chooses parallel.placement. Remove one of them.");
  const int devices = space.devices();
  if (devices > partition::max_mapped_devices) {
    throw given.error(
        {"cluster.devices"},
        fmt::format("--place takes at most {} devices, and the cluster has {}.",
                    with_commas(partition::max_mapped_devices), with_commas(devices)));
  }
  SearchOptions wider = options;
  wider.top = std::max(options.top, min_placed_layouts);
  SearchResult result = search(study, given, wider);
  std::vector<RankedLayout>& best = result.best;
  // Cached by the number of devices, since a layout always takes the cluster's first ones.
  std::map<int, partition::DeviceSpeeds> speeds;
  for (RankedLayout& found : best) {
    found.unplaced_seconds = found.prediction.step_seconds;
    const int used = found.scenario.settings.count("cluster.devices");
    if (used == 1) continue;
    partition::Mapping start(used);
    std::iota(start.begin(), start.end(), 0);
    // Under a placement, a rack's idle devices are no longer skipped.
    if (!speeds.contains(used)) {
      speeds[used] = partition::measure_speeds(placed(given, found.changes, start).interconnect,
                                               used, options.jobs);
    }
    place(given, speeds.at(used), start, options.jobs, found);
  }

  std::ranges::stable_sort(best, {}, &RankedLayout::score);
  const int kept = std::min(length(best), options.top);
  result.slower_in_simulation += length(best) - kept;
  best.resize(kept);
  mark_ties(best);
  return result;
}

}  // namespace stepcast
