#include "planner/search/candidate.h"

#include <algorithm>

#include "scenario/config/read_job.h"
#include "workload/pipeline/stage_split.h"

namespace stepcast {
namespace {

/// Reads a family's hardware and lowers its modules as seldom as it can, since that is most of a
/// search's work.
class FamilyBounds {
 public:
  explicit FamilyBounds(const SearchSpace& space) : space_(space) {}

  void bound_roughly(Candidate& candidate) {
    Settings settings = changed(space_.given(), candidate.changes);
    if (scenario_) {
      scenario_->job = read_job(settings);
      scenario_->settings = std::move(settings);
    } else {
      scenario_ = read_scenario(std::move(settings));
    }
    candidate.usable_memory = usable_memory(*scenario_);
    std::optional<Duration> least;
    for (const Recompute mode : space_.recompute_modes(scenario_->job)) {
      const StepBound bound =
          rough_bound(scenario_->job, *(candidate.modules[mode] = modules(mode)));
      least = std::min(least.value_or(bound.time), bound.time);
      candidate.may_fit = bound.memory <= candidate.usable_memory;
    }
    candidate.least_time = *least;
  }

 private:
  using Bounds = std::shared_ptr<const ModuleBounds>;

  Bounds modules(Recompute mode) {
    const ScheduleKind schedule =
        std::max(scenario_->job.layout.schedule, ScheduleKind::interleaved);
    const std::string file =
        schedule == ScheduleKind::custom ? scenario_->settings.text("parallel.schedule_file") : "";
    std::map<Recompute, Bounds>& by_mode = known_[{schedule, file}];
    if (const auto known = by_mode.find(mode); known != by_mode.end()) return known->second;
    const ModuleBounds* sibling = by_mode.empty() ? nullptr : by_mode.begin()->second.get();
    auto bounds = std::make_shared<const ModuleBounds>(
        mode == Recompute::none ? modules(Recompute::full)->without_recomputation()
                                : bound_modules(*scenario_, mode, sibling));
    return by_mode[mode] = std::move(bounds);
  }

  const SearchSpace& space_;
  /// Of the layout at hand. All but its job and settings is the same for the others.
  std::optional<Scenario> scenario_;
  std::map<std::pair<ScheduleKind, std::string>, std::map<Recompute, Bounds>> known_;
};

class Tuner {
 public:
  Tuner(const SearchSpace& space, Job job, Bytes limit, bool bounded)
      : space_(space), job_(std::move(job)), limit_(limit), bounded_(bounded) {}

  void add_splits(Recompute mode, const ModuleBounds& modules) {
    job_.training.recompute = mode;
    if (!space_.is_open("parallel.stage_split")) {
      place(modules);
      return add_recomputations({}, modules);
    }
    std::vector<std::vector<int>> seen;
    for (const SplitRule rule : {SplitRule::even, SplitRule::ends_count, SplitRule::balanced}) {
      if (!can_split(rule, job_.model.layers, job_.layout.chunks())) continue;
      job_.layout.split_rule = rule;
      place(modules);
      if (std::ranges::count(seen, step_.chunk_layers) > 0) continue;
      seen.push_back(step_.chunk_layers);
      add_recomputations({{"parallel.stage_split", std::string(name_of(rule))}}, modules);
    }
  }

  std::vector<LayoutTuning> take() && {
    std::ranges::stable_sort(tunings_, {}, &LayoutTuning::least_time);
    return std::move(tunings_);
  }

 private:
  void place(const ModuleBounds& modules) {
    step_.module_of.clear();
    step_.chunk_of.clear();
    place_layers(job_, modules.costs, step_);
  }

  void add_recomputations(Changes changes, const ModuleBounds& modules) {
    if (!space_.tunes_recomputation()) return add(changes, modules);
    changes["training.recompute"] = name_of(job_.training.recompute);
    add(changes, modules);
    // Megatron's selective recomputation covers every layer.
    if (job_.training.recompute != Recompute::full) return;
    const int most = std::ranges::max(step_.chunk_layers);
    for (int layers = 1; layers < most; ++layers) {
      job_.training.recompute_layers = layers;
      changes["training.recompute_layers"] = std::to_string(layers);
      place(modules);
      add(changes, modules);
    }
    job_.training.recompute_layers.reset();
  }

  void add(const Changes& changes, const ModuleBounds& modules) {
    const int order = tried_++;
    if (!bounded_) return tunings_.push_back({changes, order});
    // Only zero-bubble orders depend on the tuning.
    if (step_.schedule.stages.empty() || is_zero_bubble(job_.layout.schedule))
      step_.schedule = plan_schedule(job_, step_, modules.costs);
    const PipelineBounds bounds(job_, modules, step_);
    if (bounds.memory(limit_) <= limit_) tunings_.push_back({changes, order, bounds.time()});
  }

  const SearchSpace& space_;
  Job job_;
  Bytes limit_;
  bool bounded_;
  TrainingStep step_;
  int tried_ = 0;
  std::vector<LayoutTuning> tunings_;
};

}  // namespace

Bytes usable_memory(const Scenario& scenario) {
  return scenario.device.memory.scaled(1 - scenario.settings.number("training.memory_margin"));
}

std::vector<Candidate> candidates_of(const SearchSpace& space, const Changes& family) {
  FamilyBounds bounds(space);
  std::vector<Candidate> candidates;
  for (Changes& layout : space.layouts(family)) {
    Candidate& candidate = candidates.emplace_back(Candidate{std::move(layout)});
    try {
      bounds.bound_roughly(candidate);
    } catch (const InputError& error) {
      candidate.error = error.what();
    }
  }
  return candidates;
}

std::vector<LayoutTuning> tunings_of(const SearchSpace& space, const Candidate& candidate,
                                     bool bounded) {
  Settings settings = changed(space.given(), candidate.changes);
  Tuner tuner(space, read_job(settings), candidate.usable_memory, bounded);
  for (const auto& [mode, modules] : candidate.modules) tuner.add_splits(mode, *modules);
  return std::move(tuner).take();
}

}  // namespace stepcast
