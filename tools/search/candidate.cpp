#include "tools/search/candidate.h"

#include <algorithm>

#include "core/lists.h"
#include "scenario/config/read_job.h"
#include "scenario/launch_rules.h"
#include "workload/pipeline/stage_split.h"
#include "workload/program/lowering.h"

namespace stepcast {
namespace {

/// Reads a family's hardware and lowers its modules as seldom as it can, since that is most of a
/// search's work.
class CandidateBuilder {
 public:
  CandidateBuilder(const SearchSpace& space, StateBound* state, const Changes* switches)
      : space_(space), state_(state), known_switches_(switches) {}

  void bound(Candidate& candidate) {
    if (!scenario_)
      switches_ = known_switches_ != nullptr ? *known_switches_
                                             : preferred_switches(space_, candidate.changes);
    candidate.changes.insert(switches_.begin(), switches_.end());
    read(candidate.changes);
    candidate.late = late_;
    candidate.graphs_parts = switches_.contains("software.cuda_graphs") &&
                             !scenario_->job.framework.graphed_parts.empty();
    const Settings& settings = scenario_->settings;
    if (const LaunchRule* rule = space_.avoidable_violation(scenario_->job, settings))
      throw InputError(rule->refusal(settings));
    if (!state_fits_) return;
    Job job = scenario_->job;
    ByMode& known = modules_of_job();
    Duration lowest(INT64_MAX);
    bool may_fit = false;
    for (const Recompute mode : launchable_modes(job, candidate.graphs_parts)) {
      if (may_fit && candidate.modules.contains(Recompute::none)) {
        candidate.later_modes.push_back(mode);
        continue;
      }
      const ModuleBounds& modules = *(candidate.modules[mode] = modules_with(mode, known));
      for_each_split(space_, job, modules, step_, [&](const Changes&) {
        const auto [time, memory] = stage_bound(job, modules, step_, space_.tunes_recomputation());
        lowest = std::min(lowest, time);
        may_fit = may_fit || memory <= modules.usable_memory;
      });
    }
    if (may_fit) candidate.time_bound = lowest;
  }

 private:
  using Bounds = std::shared_ptr<const ModuleBounds>;
  using ByMode = std::map<Recompute, Bounds>;

  /// The kinds of recomputation that break no launch rule, and always the job's own mode.
  [[nodiscard]] std::vector<Recompute> launchable_modes(Job job, bool may_drop_graphs) const {
    if (may_drop_graphs) job.framework.graphed_parts.clear();
    const Recompute own = job.training.recompute;
    std::vector<Recompute> modes = space_.recompute_modes(job);
    std::erase_if(modes, [&](Recompute mode) {
      job.training.recompute = mode;
      return mode != own && space_.avoidable_violation(job, scenario_->settings) != nullptr;
    });
    return modes;
  }

  void read(const Changes& changes) {
    Settings settings = changed(space_.given(), changes);
    if (scenario_) {
      scenario_->job = read_job(settings);
      scenario_->settings = std::move(settings);
      return;
    }
    scenario_ = read_bare_scenario(std::move(settings));
    state_fits_ =
        state_ == nullptr || state_->of(scenario_->job) + scenario_->memory_overheads.runtime <=
                                 usable_memory(*scenario_);
  }

  ByMode& modules_of_job() {
    Job part = lowered_part(scenario_->job);
    part.training.recompute = Recompute::none;
    part.training.recompute_layers.reset();
    const auto known = std::ranges::find(known_, part, &std::pair<Job, ByMode>::first);
    return known != known_.end() ? known->second
                                 : known_.emplace_back(std::move(part), ByMode()).second;
  }

  Bounds modules_with(Recompute mode, ByMode& known) const {
    if (known.contains(mode)) return known.at(mode);
    const ModuleBounds* sibling = known.empty() ? nullptr : known.begin()->second.get();
    auto bounds = std::make_shared<const ModuleBounds>(bound_modules(*scenario_, mode, sibling));
    return known[mode] = std::move(bounds);
  }

  const SearchSpace& space_;
  StateBound* state_;
  const Changes* known_switches_;
  /// The scenario of the current layout. Only its job and settings differ from the other layouts'.
  std::optional<Scenario> scenario_;
  Changes switches_;
  std::shared_ptr<LateBounds> late_ = std::make_shared<LateBounds>();
  bool state_fits_ = true;
  TrainingStep step_;
  /// Cached by the `lowered_part` of the job without recomputation.
  std::vector<std::pair<Job, ByMode>> known_;
};

/// Visits each rule that gives a new split.
void for_each_rule(Job& job, const ModuleBounds& modules, TrainingStep& step,
                   const std::function<void()>& visit) {
  std::vector<std::vector<int>> seen;
  for (const SplitRule rule : {SplitRule::even, SplitRule::ends_count, SplitRule::balanced}) {
    if (!can_split(rule, job.model.layers, job.layout.chunks())) continue;
    job.layout.split_rule = rule;
    place_layers(job, modules.costs, step);
    if (contains(seen, step.chunk_layers)) continue;
    seen.push_back(step.chunk_layers);
    visit();
  }
}

}  // namespace

Changes preferred_switches(const SearchSpace& space, const Changes& layout) {
  Settings settings = changed(space.given(), layout);
  const Job job = read_job(settings);
  int broken = broken_rules(job, settings);
  Changes chosen;
  const auto broken_with = [&](const std::string& key, const std::string& value) {
    Settings tried = changed(changed(changed(space.given(), layout), chosen), {{key, value}});
    try {
      const Job with_it = read_job(tried);
      return broken_rules(with_it, tried);
    } catch (const InputError&) {
      return broken + 1;
    }
  };
  for (const auto& [key, values, is_preset] : space.features().switches(job)) {
    if (!is_preset || layout.contains(key)) continue;
    int most = broken;
    for (const std::string& value : values) {
      // After the profile's own value, another has to mend something.
      if (value.empty()) --most;
      if (value.empty() || most < 0) continue;
      if (const int count = broken_with(key, value); count <= most) {
        chosen[key] = value;
        broken = count;
        break;
      }
    }
  }
  return chosen;
}

void for_each_simulated_split(Job& job, const ModuleBounds& modules, TrainingStep& step,
                              const std::function<void()>& visit) {
  if (compares_splits(job)) return for_each_rule(job, modules, step, visit);
  place_layers(job, modules.costs, step);
  visit();
}

void for_each_split(const SearchSpace& space, Job& job, const ModuleBounds& modules,
                    TrainingStep& step, const std::function<void(Changes)>& visit) {
  if (!space.is_open("parallel.stage_split"))
    return for_each_simulated_split(job, modules, step, [&] { visit(Changes()); });
  for_each_rule(job, modules, step, [&] {
    visit({{"parallel.stage_split", std::string(name_of(job.layout.split_rule))}});
  });
}

std::shared_ptr<const ModuleBounds> LateBounds::of(const Scenario& scenario,
                                                   const ModuleBounds* sibling) {
  Job part = lowered_part(scenario.job);
  const std::scoped_lock lock(mutex_);
  const auto known =
      std::ranges::find_if(known_, [&](const auto& each) { return each.first == part; });
  if (known != known_.end()) return known->second;
  auto bounds = std::make_shared<const ModuleBounds>(
      bound_modules(scenario, scenario.job.training.recompute, sibling));
  return known_.emplace_back(std::move(part), std::move(bounds)).second;
}

std::vector<Candidate> candidates_of(const SearchSpace& space, const Changes& family,
                                     StateBound* state, const Changes* switches) {
  CandidateBuilder builder(space, state, switches);
  std::vector<Candidate> candidates;
  for (Changes& layout : space.layouts(family)) {
    Candidate& candidate = candidates.emplace_back(Candidate{std::move(layout)});
    try {
      builder.bound(candidate);
    } catch (const InputError& error) {
      candidate.error = error.what();
    }
  }
  return candidates;
}

}  // namespace stepcast
