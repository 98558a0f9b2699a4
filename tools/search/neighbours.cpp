#include "tools/search/neighbours.h"

#include <algorithm>
#include <numeric>

#include "core/lists.h"
#include "core/parallel.h"
#include "tools/search/families.h"
#include "tools/search/refine.h"
#include "tools/search/tunings.h"

namespace stepcast {
namespace {

constexpr const char* overlap_key = "software.ep_overlap";
/// Bounds are weak here, so a family gets only so many simulations.
constexpr int max_tries = 5;

/// With `ep_overlap`: the family itself, and those with twice or half its ep or its stages.
std::vector<Changes> overlapped_families(const SearchSpace& space, const Changes& family) {
  if (!space.model().has_experts() || !space.features().tunes("ep_overlap", overlap_key)) return {};
  std::vector<Changes> near{family};
  const auto scaled = [](Changes changes, const char* key, bool doubles) {
    const int own = count_in(changes, key);
    changes[key] = std::to_string(doubles ? 2 * own : std::max(1, own / 2));
    return changes;
  };
  const bool is_ep_open = space.is_open("parallel.ep");
  const bool is_pp_open = space.is_open("parallel.pp") && space.is_open("parallel.dp");
  if (is_ep_open) near.push_back(scaled(family, "parallel.ep", true));
  for (const bool deeper : {false, true}) {
    if (!is_pp_open) break;
    near.push_back(scaled(scaled(family, "parallel.pp", deeper), "parallel.dp", !deeper));
    if (is_ep_open && !deeper) near.push_back(scaled(near.back(), "parallel.ep", true));
  }
  std::erase_if(near, [](const Changes& each) { return count_in(each, "parallel.ep") == 1; });
  for (Changes& each : near) each[overlap_key] = "true";
  return near;
}

/// If the job has the largest micro-batch that is listed: twice and four times that.
std::vector<Changes> families_with_larger_micro_batches(const SearchSpace& space, Changes family,
                                                        const Job& job) {
  const Training& training = job.training;
  if (job.zero_in_effect() < 2 || !space.is_open("training.micro_batch") ||
      std::int64_t{2} * training.micro_batch * training.seq_len / job.layout.sp <=
          max_micro_batch_tokens)
    return {};
  std::vector<Changes> larger;
  for (const int factor : {2, 4}) {
    if (job.micro_batches() % factor != 0) break;
    family["training.micro_batch"] = std::to_string(factor * training.micro_batch);
    larger.push_back(family);
  }
  return larger;
}

/// The family's tunings that may fit, with their layouts' changes, by ascending bound.
std::vector<LayoutTuning> promising_tunings(const SearchSpace& space, const Changes& family,
                                            StateBound& state) {
  std::vector<LayoutTuning> all;
  for (const Candidate& candidate : candidates_of(space, family, &state)) {
    if (!candidate.error.empty() || !candidate.time_bound) continue;
    for (LayoutTuning& tuning : all_tunings(space, candidate)) {
      tuning.changes = overlaid(candidate.changes, tuning.changes);
      all.push_back(std::move(tuning));
    }
  }
  std::ranges::stable_sort(all, {}, &LayoutTuning::time_bound);
  return all;
}

struct NeighbourTrial {
  std::optional<RankedLayout> found;
  int simulations = 0;
};

NeighbourTrial try_family(const SearchSpace& space, const Changes& family, double cutoff,
                          StateBound& state, LoweringCache& cache, const SearchOptions& options) {
  NeighbourTrial trial;
  std::set<int> too_large;
  for (const LayoutTuning& tuning : promising_tunings(space, family, state)) {
    RankedLayout found{tuning.changes, read_scenario(changed(space.given(), tuning.changes))};
    const Scenario& scenario = found.scenario;
    const Objective score(space.given(), scenario);
    if (score.lower_bound(in_seconds(tuning.time_bound)) > cutoff) break;
    // What needs as much memory as one that was too large is no use either.
    if (too_large.contains(tuning.policy) ||
        space.avoidable_violation(scenario.job, scenario.settings) != nullptr ||
        (!options.allows_idle_devices && idle_devices(scenario) > 0))
      continue;
    found.prediction = simulate(scenario, {}, &cache);
    found.score = score.of(found.prediction.step_seconds);
    if (found.prediction.overall.memory.total > usable_memory(scenario)) {
      if (tuning.policy != LayoutTuning::by_mode) too_large.insert(tuning.policy);
    } else if (found.score < cutoff) {
      cutoff = found.score;
      trial.found = std::move(found);
    }
    if (++trial.simulations == max_tries) break;
  }
  return trial;
}

}  // namespace

int add_neighbouring_layouts(const SearchSpace& space, std::vector<RankedLayout>& best,
                             LoweringCache& cache, const SearchOptions& options) {
  if (best.empty()) return 0;
  const int pool = std::min(length(best), refined_layouts);
  std::vector<Changes> families;
  const auto add_new = [&](std::vector<Changes> more) {
    for (Changes& family : more) {
      if (!contains(families, family)) families.push_back(std::move(family));
    }
  };
  for (const RankedLayout& layout : std::span(best).first(pool)) {
    const Changes family = space.family_of(layout.changes);
    add_new(overlapped_families(space, family));
    add_new(families_with_larger_micro_batches(space, family, layout.scenario.job));
  }
  const double cutoff = best[pool - 1].score;
  StateBound state;
  std::vector<NeighbourTrial> trials(families.size());
  const auto try_one = [&](int index) {
    try {
      trials[index] = try_family(space, families[index], cutoff, state, cache, options);
    } catch (const InputError&) {
      trials[index] = {};  // A neighbour need not be legal.
    }
  };
  for_each_index(length(families), try_one, options.jobs);
  int simulations = 0;
  for (NeighbourTrial& trial : trials) {
    simulations += trial.simulations;
    if (trial.found) best.push_back(std::move(*trial.found));
  }
  std::ranges::stable_sort(best, {}, &RankedLayout::score);
  return simulations;
}

}  // namespace stepcast
