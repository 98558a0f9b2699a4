#include "tools/search/refine.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "core/lists.h"
#include "core/parallel.h"
#include "scenario/config/read_framework.h"
#include "tools/search/tunings.h"

namespace stepcast {
namespace {

constexpr int max_refining_rounds = 3;
/// A shorter simulation takes less time than the lowering that its bounds need.
constexpr std::int64_t events_worth_a_bound = 30'000;

/// The sizes between the powers of two that every layout tries, up to three times the layout's own.
Switch micro_batch_switch(const Job& job) {
  const int own = job.training.micro_batch;
  return {"training.micro_batch",
          divisors(job.training.global_batch / job.layout.dp,
                   [&](int size) { return size > own && size <= 3 * own; })};
}

Switch zero_group_switch(const Layout& layout) {
  const int ranks = layout.dp * layout.sp;
  const int own = layout.zero_group > 0 ? layout.zero_group : ranks;
  KeyValues groups = divisors(ranks, [&](int group) {
    return group > 1 && group < ranks && 2 * group >= own && group <= 2 * own;
  });
  groups.emplace_back();
  return {"parallel.zero_group", groups};
}

/// Moves a layer from or to an end of the pipeline, where the embedding and the head are.
Switch stage_layout_switch(const std::vector<int>& layers) {
  Switch moves{"parallel.stage_split"};
  const int last = length(layers) - 1;
  if (last < 2) return moves;
  const auto inner = std::ranges::minmax_element(layers.begin() + 1, layers.end() - 1);
  const auto lightest = static_cast<int>(inner.min - layers.begin());
  const auto heaviest = static_cast<int>(inner.max - layers.begin());
  for (const auto& [from, to] :
       {std::pair{0, lightest}, {last, lightest}, {heaviest, 0}, {heaviest, last}}) {
    std::vector<int> moved = layers;
    ++moved[to];
    if (--moved[from] >= 0) moves.values.push_back(fmt::to_string(fmt::join(moved, ", ")));
  }
  return moves;
}

class Refinement {
 public:
  Refinement(const SearchSpace& space, RankedLayout start, LoweringCache& cache,
             const SearchOptions& options)
      : space_(space),
        options_(options),
        cache_(cache),
        best_(std::move(start)),
        score_(space.given(), best_.scenario),
        broken_(broken_rules(best_.scenario.job, best_.scenario.settings)),
        allows_idle_(idle_devices(best_.scenario) > 0),
        tried_{best_.changes} {}

  RankedLayout run() {
    for (int round = 0; round < max_refining_rounds; ++round) {
      const Changes before = best_.changes;
      for (const Switch& each : switches()) try_values(each);
      if (best_.changes == before) break;
    }
    return std::move(best_);
  }

  [[nodiscard]] int simulations() const { return simulations_; }

 private:
  [[nodiscard]] std::vector<Switch> switches() const {
    const Job& job = best_.scenario.job;
    const Features& features = space_.features();
    std::vector<Switch> all = features.switches(job);
    // Graphs of layers run the same kernels as one of the whole step, and only add launches.
    for (Switch& each : all) {
      if (each.key == "software.cuda_graphs" && graphs_whole_step(best_.scenario.settings))
        std::erase(each.values, "layer");
    }
    if (space_.is_open("training.micro_batch")) all.push_back(micro_batch_switch(job));
    if (job.layout.zero > 0 && features.tunes("zero_group", "parallel.zero_group"))
      all.push_back(zero_group_switch(job.layout));
    if (features.tunes("stage_layout", "parallel.stage_split"))
      all.push_back(stage_layout_switch(best_.prediction.step.chunk_layers));
    return all;
  }

  void try_values(const Switch& tried) {
    std::vector<RankedLayout> trials;
    for (const std::string& value : tried.values) {
      Changes changes = overlaid(best_.changes, {{tried.key, value}});
      if (tried_.insert(changes).second)
        trials.push_back({.changes = std::move(changes), .score = HUGE_VAL});
    }
    for_each_index(length(trials), [&](int index) { evaluate(trials[index]); }, options_.jobs);
    for (RankedLayout& found : trials) {
      if (found.score == HUGE_VAL) continue;
      // A feature that gains nothing is one more thing that can go wrong.
      if (found.changes.contains(tried.key) ? found.score < best_.score
                                            : found.score <= best_.score)
        best_ = std::move(found);
    }
  }

  /// Gives it a score, unless it is illegal or doesn't fit.
  void evaluate(RankedLayout& trial) {
    try {
      trial.scenario = read_scenario(changed(space_.given(), trial.changes));
      if (broken_rules(trial.scenario.job, trial.scenario.settings) > broken_) return;
      if (!allows_idle_ && idle_devices(trial.scenario) > 0) return;
      if (!options_.exhaustive && best_.prediction.outcome.events > events_worth_a_bound &&
          !may_win(trial.scenario))
        return;
      ++simulations_;
      trial.prediction = simulate(trial.scenario, {}, &cache_);
    } catch (const InputError&) {
      return;  // The value doesn't suit this layout.
    }
    if (trial.prediction.overall.memory.total <= usable_memory(trial.scenario))
      trial.score = score_.of(trial.prediction.step_seconds);
  }

  /// Whether its bounds let it fit, and be as fast as the best so far.
  [[nodiscard]] bool may_win(const Scenario& scenario) const {
    Job job = scenario.job;
    const ModuleBounds modules = bound_modules(scenario, job.training.recompute);
    TrainingStep step;
    bool may = false;
    for_each_simulated_split(job, modules, step, [&] {
      step.schedule = plan_schedule(job, step, modules.costs);
      const auto [time, memory] = schedule_bound(job, modules, step, modules.usable_memory);
      may = may || (memory <= modules.usable_memory &&
                    score_.lower_bound(in_seconds(time)) <= best_.score);
    });
    return may;
  }

  const SearchSpace& space_;
  const SearchOptions& options_;
  LoweringCache& cache_;
  RankedLayout best_;
  Objective score_;
  int broken_;
  bool allows_idle_;
  std::set<Changes> tried_;
  std::atomic<int> simulations_ = 0;
};

}  // namespace

int refine(const SearchSpace& space, std::vector<RankedLayout>& best, LoweringCache& cache,
           const SearchOptions& options) {
  std::vector<RankedLayout> refined(std::min(length(best), refined_layouts));
  std::vector<int> simulations(refined.size());
  const auto refine_one = [&](int index) {
    Refinement refinement(space, best[index], cache, options);
    refined[index] = refinement.run();
    simulations[index] = refinement.simulations();
  };
  for_each_index(length(refined), refine_one, options.jobs);
  for (int index = 0; index < length(refined); ++index) {
    // Two layouts may end as one, and then the later stays as it was.
    if (std::ranges::count(best, refined[index].changes, &RankedLayout::changes) == 0)
      best[index] = std::move(refined[index]);
  }
  std::ranges::stable_sort(best, {}, &RankedLayout::score);
  return std::reduce(simulations.begin(), simulations.end());
}

}  // namespace stepcast
