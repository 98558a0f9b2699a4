#include "tools/search/tunings.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/lists.h"
#include "scenario/config/read_job.h"

namespace stepcast {
namespace {

constexpr const char* graphs_key = "software.cuda_graphs";

/// Absent if the policy is illegal, or breaks a launch rule that the layout alone doesn't.
std::optional<Scenario> under_policy(const SearchSpace& space, const Changes& layout,
                                     const Changes& policy, int broken_before) {
  try {
    Scenario scenario = read_bare_scenario(changed(space.given(), overlaid(layout, policy)));
    if (broken_rules(scenario.job, scenario.settings) <= broken_before) return scenario;
    return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// The host link's rate is nominal, and a node's devices share the host's memory. So offloading is
/// offered only if it would still be hidden at half that rate.
bool strains_host_link(const ModuleBounds& modules) {
  return std::ranges::any_of(modules.modules, [](const ModuleBound& module) {
    return module.micro_batch.streams[host_stream] * 2 > module.micro_batch.kernels;
  });
}

}  // namespace

/// Adds tunings to a queue.
class TuningQueue::Lister {
 public:
  Lister(const SearchSpace& space, const Candidate& candidate, TuningQueue& queue)
      : space_(space),
        candidate_(candidate),
        queue_(queue),
        settings_(changed(space.given(), candidate.changes)),
        plain_(read_job(settings_)),
        policies_(space.features().memory_policies(plain_)) {}

  void add_lowered_modes() {
    for (const auto& [mode, modules] : candidate_.modules) add_mode(mode, *modules);
  }

  /// In place of a policy that isn't offered, its extensions get their turn.
  void replace(const LayoutTuning& placeholder, const FamilyBound& family) {
    if (placeholder.policy == LayoutTuning::by_mode) return add_later_modes();
    if (!may_fit_under(placeholder.policy) || !add_policy(placeholder.policy))
      add_extensions(placeholder.policy, placeholder.inherited_bound, family);
  }

  /// Adds placeholders for what extends `policy`, whose tunings take at least the time `least`.
  void add_extensions(int policy, Duration least, const FamilyBound& family) {
    const auto add_placeholder = [&](int next, double seconds) {
      if (seconds == HUGE_VAL) return false;
      queue_.list_.push_back({.policy = next,
                              .time_bound = std::max(least, from_seconds(seconds)),
                              .may_fit = false,
                              .is_placeholder = true,
                              .inherited_bound = least});
      return true;
    };
    if (policy == LayoutTuning::keeps_all && !candidate_.later_modes.empty())
      add_placeholder(LayoutTuning::by_mode, family.under_any_mode());
    for (int index = 0; index < length(policies_); ++index) {
      if (policies_[index].extends.value_or(LayoutTuning::keeps_all) != policy) continue;
      if (!may_fit_under(index) || !add_placeholder(index, family.under_policy(index)))
        add_extensions(index, least, family);
    }
  }

 private:
  [[nodiscard]] std::shared_ptr<const ModuleBounds> lowered(const Scenario& scenario) const {
    return candidate_.late->of(scenario, candidate_.modules.begin()->second.get());
  }

  [[nodiscard]] bool may_fit_under(int policy) const {
    return queue_.may_fit_at_full_ || policies_[policy].is_below_full;
  }

  void add_later_modes() {
    Scenario scenario = read_bare_scenario(settings_);
    for (const Recompute mode : candidate_.later_modes) {
      scenario.job.training.recompute = mode;
      add_mode(mode, *lowered(scenario));
    }
  }

  void add_mode(Recompute mode, const ModuleBounds& modules) {
    const bool is_open = space_.tunes_recomputation();
    job_ = plain_;
    job_.training.recompute = mode;
    policy_ = is_open && mode == Recompute::none ? LayoutTuning::keeps_all : LayoutTuning::by_mode;
    Changes changes;
    if (is_open) changes["training.recompute"] = name_of(mode);
    // Megatron's selective recomputation covers every layer.
    const bool counts_layers = is_open && mode == Recompute::full;
    // Graphs of parts exclude recomputing whole layers. The bounds with them still hold.
    if (counts_layers && candidate_.graphs_parts) changes[graphs_key] = "";
    bool may_fit = false;
    for_each_split(space_, job_, modules, step_, [&](Changes split) {
      split.insert(changes.begin(), changes.end());
      ladder_.reset();
      if (counts_layers || mode == Recompute::none)
        ladder_ = static_cast<int>(job_.layout.split_rule);
      if (counts_layers) add_counts(split, modules);
      may_fit = add(split, modules) || may_fit;
    });
    if (mode == Recompute::full) queue_.may_fit_at_full_ = may_fit;
  }

  /// Returns false if it isn't offered.
  bool add_policy(int index) {
    const int broken = broken_rules(plain_, settings_);
    Changes changes = policies_[index].changes;
    std::optional<Scenario> scenario = under_policy(space_, candidate_.changes, changes, broken);
    if (!scenario && candidate_.graphs_parts) {
      changes[graphs_key] = "";
      scenario = under_policy(space_, candidate_.changes, changes, broken);
    }
    if (!scenario) return false;
    const auto modules = lowered(*scenario);
    if (changes.contains("training.offload_modules") && strains_host_link(*modules)) return false;
    job_ = std::move(scenario->job);
    policy_ = index;
    ladder_.reset();
    for_each_split(space_, job_, *modules, step_, [&](Changes split) {
      split.insert(changes.begin(), changes.end());
      add(split, *modules);
    });
    return true;
  }

  void add_counts(Changes changes, const ModuleBounds& modules) {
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
    place_layers(job_, modules.costs, step_);
  }

  /// Returns whether it may fit.
  bool add(const Changes& changes, const ModuleBounds& modules) {
    LayoutTuning tuning{.policy = policy_, .place = places_++, .ladder = ladder_};
    const bool is_extended = policy_ == LayoutTuning::keeps_all ||
                             std::ranges::count(policies_, policy_, &MemoryPolicy::extends) > 0;
    if (queue_.bounded_) {
      // Only an order that is planned from costs depends on the tuning.
      if (step_.schedule.stages.empty() || job_.layout.traits().memory_budget > 0)
        step_.schedule = plan_schedule(job_, step_, modules.costs);
      // Its time bounds that of its extensions, even if it can't fit.
      const Bytes limit = is_extended ? Bytes(INT64_MAX) : modules.usable_memory;
      const auto [time, memory] = schedule_bound(job_, modules, step_, limit);
      tuning.time_bound = time;
      tuning.may_fit = memory <= modules.usable_memory;
    }
    const bool is_needless = ladder_ && contains(queue_.ended_ladders_, *ladder_);
    if (!is_needless && (tuning.may_fit || is_extended))
      queue_.list_.emplace_back(tuning).changes = changes;
    return tuning.may_fit;
  }

  const SearchSpace& space_;
  const Candidate& candidate_;
  TuningQueue& queue_;
  Settings settings_;
  /// As the layout's own changes leave it.
  Job plain_;
  std::vector<MemoryPolicy> policies_;
  int places_ = 0;
  /// Of the tuning that is being added.
  Job job_;
  TrainingStep step_;
  int policy_ = LayoutTuning::by_mode;
  std::optional<int> ladder_;
};

TuningQueue::TuningQueue(const SearchSpace& space, const Candidate& candidate, bool bounded)
    : bounded_(bounded) {
  Lister(space, candidate, *this).add_lowered_modes();
  sort();
}

void TuningQueue::note_fit(const LayoutTuning& tuning) {
  if (!tuning.ladder) return;
  ended_ladders_.push_back(*tuning.ladder);
  const auto is_higher = [&](const LayoutTuning& other) { return other.ladder == tuning.ladder; };
  list_.erase(std::remove_if(list_.begin() + taken_, list_.end(), is_higher), list_.end());
}

void TuningQueue::go_beyond(const LayoutTuning& tuning, const SearchSpace& space,
                            const Candidate& candidate, const FamilyBound& family) {
  if (tuning.is_placeholder) {
    Lister(space, candidate, *this).replace(tuning, family);
  } else if (tuning.policy != LayoutTuning::by_mode && !contains(extended_, tuning.policy)) {
    extended_.push_back(tuning.policy);
    Lister(space, candidate, *this).add_extensions(tuning.policy, tuning.time_bound, family);
  }
  sort();
}

void TuningQueue::sort() {
  const std::span rest = std::span(list_).subspan(taken_);
  // A ladder must keep its order.
  std::map<int, Duration> lowest;
  for (LayoutTuning& tuning : std::views::reverse(rest)) {
    if (!tuning.ladder) continue;
    Duration& later = lowest.try_emplace(*tuning.ladder, tuning.time_bound).first->second;
    later = tuning.time_bound = std::min(later, tuning.time_bound);
  }
  std::ranges::stable_sort(rest, {}, &LayoutTuning::time_bound);
}

std::vector<LayoutTuning> all_tunings(const SearchSpace& space, const Candidate& candidate) {
  std::vector<LayoutTuning> all;
  for (TuningQueue queue(space, candidate, true); !queue.empty();) {
    LayoutTuning tuning = queue.take();
    queue.go_beyond(tuning, space, candidate);
    if (tuning.may_fit) all.push_back(std::move(tuning));
  }
  std::ranges::stable_sort(all, {}, &LayoutTuning::time_bound);
  return all;
}

Changes overlaid(Changes layout, const Changes& more) {
  for (const auto& [key, value] : more) layout[key] = value;
  std::erase_if(layout, [](const auto& entry) { return entry.second.empty(); });
  return layout;
}

}  // namespace stepcast
