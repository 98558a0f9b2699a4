#include "tools/search/candidate.h"

#include <algorithm>

#include "core/lists.h"
#include "scenario/config/read_job.h"
#include "scenario/launch_rules.h"
#include "workload/pipeline/stage_split.h"
#include "workload/program/lowering.h"

namespace stepcast {
namespace {

/// A launch rule that the job breaks, and that the search could keep by choosing otherwise. What
/// the user asks for outright is searched all the same, and its scenario has the warning.
const LaunchRule* avoidable_violation(const SearchSpace& space, const Job& job,
                                      const Settings& settings) {
  if (!obeys_launch_rules(settings)) return nullptr;
  const auto varies = [&](const std::string& key) { return space.varies(key); };
  for (const LaunchRule& rule : launch_rules()) {
    if (!rule.is_foreign && rule.is_broken(job, settings) && std::ranges::any_of(rule.keys, varies))
      return &rule;
  }
  return nullptr;
}

/// Places the job's layers in each way that the search tries, and visits the change, if any.
template <class Visit>
void for_each_split(const SearchSpace& space, Job& job, const ModuleBounds& modules,
                    TrainingStep& step, Visit visit) {
  const bool is_open = space.is_open("parallel.stage_split");
  // A simulation of `balanced` may settle on another rule's split, so that needs a bound too.
  if (!is_open && !compares_splits(job)) {
    place_layers(job, modules.costs, step);
    return visit(Changes());
  }
  std::vector<std::vector<int>> seen;
  for (const SplitRule rule : {SplitRule::even, SplitRule::ends_count, SplitRule::balanced}) {
    if (!can_split(rule, job.model.layers, job.layout.chunks())) continue;
    job.layout.split_rule = rule;
    place_layers(job, modules.costs, step);
    if (contains(seen, step.chunk_layers)) continue;
    seen.push_back(step.chunk_layers);
    visit(is_open ? Changes{{"parallel.stage_split", std::string(name_of(rule))}} : Changes());
  }
}

/// Reads a family's hardware and lowers its modules as seldom as it can, since that is most of a
/// search's work.
class CandidateBuilder {
 public:
  CandidateBuilder(const SearchSpace& space, StateBound* state) : space_(space), state_(state) {}

  void bound(Candidate& candidate) {
    read(candidate.changes);
    const Settings& settings = scenario_->settings;
    if (const LaunchRule* rule = avoidable_violation(space_, scenario_->job, settings))
      throw InputError(rule->refusal(settings));
    if (!state_fits_) return;
    Job job = scenario_->job;
    ByMode& known = modules_of_job();
    std::optional<Duration>& lowest = candidate.time_bound;
    for (const Recompute mode : launchable_modes(job)) {
      const ModuleBounds& modules = *(candidate.modules[mode] = modules_with(mode, known));
      for_each_split(space_, job, modules, step_, [&](const Changes&) {
        const auto [time, memory] = stage_bound(job, modules, step_, space_.tunes_recomputation());
        if (memory <= modules.usable_memory) lowest = std::min(lowest.value_or(time), time);
      });
    }
  }

 private:
  using Bounds = std::shared_ptr<const ModuleBounds>;
  using ByMode = std::map<Recompute, Bounds>;

  /// The kinds of recomputation that break no launch rule, and always the job's own mode.
  [[nodiscard]] std::vector<Recompute> launchable_modes(Job& job) const {
    const Recompute own = job.training.recompute;
    std::vector<Recompute> modes = space_.recompute_modes(job);
    std::erase_if(modes, [&](Recompute mode) {
      job.training.recompute = mode;
      return mode != own && avoidable_violation(space_, job, scenario_->settings) != nullptr;
    });
    job.training.recompute = own;
    return modes;
  }

  void read(const Changes& changes) {
    Settings settings = changed(space_.given(), changes);
    if (scenario_) {
      scenario_->job = read_job(settings);
      scenario_->settings = std::move(settings);
      return;
    }
    scenario_ = read_scenario(std::move(settings));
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
    auto bounds = std::make_shared<const ModuleBounds>(
        mode == Recompute::none ? modules_with(Recompute::full, known)->without_recomputation()
                                : bound_modules(*scenario_, mode, sibling));
    return known[mode] = std::move(bounds);
  }

  const SearchSpace& space_;
  StateBound* state_;
  /// The scenario of the current layout. Only its job and settings differ from the other layouts'.
  std::optional<Scenario> scenario_;
  bool state_fits_ = true;
  TrainingStep step_;
  /// Cached by the `lowered_part` of the job without recomputation.
  std::vector<std::pair<Job, ByMode>> known_;
};

class TuningList {
 public:
  TuningList(const SearchSpace& space, Job job, bool bounded)
      : space_(space), job_(std::move(job)), bounded_(bounded) {}

  void add_splits(Recompute mode, const ModuleBounds& modules) {
    job_.training.recompute = mode;
    for_each_split(space_, job_, modules, step_,
                   [&](Changes split) { add_recomputations(std::move(split), modules); });
  }

  std::vector<LayoutTuning> take() && {
    std::ranges::stable_sort(tunings_, {}, &LayoutTuning::time_bound);
    return std::move(tunings_);
  }

 private:
  void add_recomputations(Changes changes, const ModuleBounds& modules) {
    if (!space_.tunes_recomputation()) return add(changes, modules);
    changes["training.recompute"] = name_of(job_.training.recompute);
    add(changes, modules);
    // Megatron's selective recomputation covers every layer.
    if (job_.training.recompute != Recompute::full) return;
    const int max_layers = std::ranges::max(step_.chunk_layers);
    // With a count, even that of all layers, those inside the embedding and the head are kept.
    const bool has_inner_layers = job_.model.mtp_layers > 0 || job_.training.images > 0;
    const int last = has_inner_layers ? max_layers : max_layers - 1;
    for (int layers = 1; layers <= last; ++layers) {
      job_.training.recompute_layers = layers;
      changes["training.recompute_layers"] = std::to_string(layers);
      place_layers(job_, modules.costs, step_);
      add(changes, modules);
    }
    job_.training.recompute_layers.reset();
  }

  void add(const Changes& changes, const ModuleBounds& modules) {
    const int order = tried_++;
    if (!bounded_) return tunings_.push_back({changes, order});
    // Only an order that is planned from costs depends on the tuning.
    if (step_.schedule.stages.empty() || job_.layout.traits().memory_budget > 0)
      step_.schedule = plan_schedule(job_, step_, modules.costs);
    const auto [time, memory] = schedule_bound(job_, modules, step_, modules.usable_memory);
    if (memory <= modules.usable_memory) tunings_.push_back({changes, order, time});
  }

  const SearchSpace& space_;
  Job job_;
  bool bounded_;
  TrainingStep step_;
  int tried_ = 0;
  std::vector<LayoutTuning> tunings_;
};

}  // namespace

std::vector<Candidate> candidates_of(const SearchSpace& space, const Changes& family,
                                     StateBound* state) {
  CandidateBuilder builder(space, state);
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

std::vector<LayoutTuning> tunings_of(const SearchSpace& space, const Candidate& candidate,
                                     bool bounded) {
  Settings settings = changed(space.given(), candidate.changes);
  TuningList list(space, read_job(settings), bounded);
  for (const auto& [mode, modules] : candidate.modules) list.add_splits(mode, *modules);
  return std::move(list).take();
}

}  // namespace stepcast
