#include "tools/search/tunings.h"

#include <algorithm>

#include <ranges>
#include "scenario/config/read_job.h"

namespace stepcast {
namespace {

/// Policies come after all of a layout's other tunings.
constexpr int first_policy_order = 1 << 24;
constexpr const char* graphs_key = "software.cuda_graphs";

class TuningList {
 public:
  /// `has_policies` marks the tunings that keep all.
  TuningList(const SearchSpace& space, bool bounded, bool has_policies, int first_order = 0)
      : space_(space), bounded_(bounded), has_policies_(has_policies), tried_(first_order) {}

  /// `counts_layers` also tries each number of recomputed layers.
  void add_splits(Job job, const ModuleBounds& modules, const Changes& changes,
                  bool counts_layers) {
    job_ = std::move(job);
    for_each_split(space_, job_, modules, step_, [&](Changes split) {
      split.insert(changes.begin(), changes.end());
      ladder_.reset();
      if (counts_layers || job_.training.recompute == Recompute::none)
        ladder_ = static_cast<int>(job_.layout.split_rule);
      if (counts_layers) add_counts(split, modules);
      const bool may_fit = add(split, modules);
      if (job_.training.recompute == Recompute::full) may_fit_at_full_ |= may_fit;
    });
  }

  Tunings take() && {
    // A ladder must keep its order.
    std::map<int, Duration> lowest;
    for (LayoutTuning& tuning : std::views::reverse(tunings_)) {
      if (!tuning.ladder) continue;
      Duration& later = lowest.try_emplace(*tuning.ladder, tuning.time_bound).first->second;
      later = tuning.time_bound = std::min(later, tuning.time_bound);
    }

    std::ranges::stable_sort(tunings_, {}, &LayoutTuning::time_bound);
    return {std::move(tunings_), may_fit_at_full_};
  }

 private:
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
    LayoutTuning tuning{.changes = changes,
                        .order = tried_++,
                        .keeps_all = has_policies_ && job_.training.recompute == Recompute::none,
                        .ladder = ladder_};
    if (bounded_) {
      // Only an order that is planned from costs depends on the tuning.
      if (step_.schedule.stages.empty() || job_.layout.traits().memory_budget > 0)
        step_.schedule = plan_schedule(job_, step_, modules.costs);
      // One that keeps all bounds the time of the policies, even if it can't fit.
      const Bytes limit = tuning.keeps_all ? Bytes(INT64_MAX) : modules.usable_memory;
      const auto [time, memory] = schedule_bound(job_, modules, step_, limit);
      tuning.time_bound = time;
      tuning.may_fit = memory <= modules.usable_memory;
    }
    if (tuning.may_fit || tuning.keeps_all) tunings_.push_back(tuning);
    return tuning.may_fit;
  }

  const SearchSpace& space_;
  bool bounded_;
  bool has_policies_;
  int tried_;
  std::optional<int> ladder_;
  Job job_;
  TrainingStep step_;
  bool may_fit_at_full_ = false;
  std::vector<LayoutTuning> tunings_;
};

/// Absent if the policy is illegal, or breaks a launch rule that the layout alone doesn't.
std::optional<Scenario> under_policy(const SearchSpace& space, const Changes& layout,
                                     const Changes& policy, int broken_before) {
  try {
    Scenario scenario = read_scenario(changed(space.given(), overlaid(layout, policy)));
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

Changes overlaid(Changes layout, const Changes& more) {
  for (const auto& [key, value] : more) layout[key] = value;
  std::erase_if(layout, [](const auto& entry) { return entry.second.empty(); });
  return layout;
}

Tunings tunings_of(const SearchSpace& space, const Candidate& candidate, bool bounded) {
  Settings settings = changed(space.given(), candidate.changes);
  Job job = read_job(settings);
  const bool is_open = space.tunes_recomputation();
  TuningList list(space, bounded, is_open && !space.features().memory_policies(job).empty());
  for (const auto& [mode, modules] : candidate.modules) {
    job.training.recompute = mode;
    Changes changes;
    if (is_open) changes["training.recompute"] = name_of(mode);
    // Megatron's selective recomputation covers every layer.
    const bool counts_layers = is_open && mode == Recompute::full;
    // Graphs of parts exclude recomputing whole layers. The bounds with them still hold.
    if (counts_layers && candidate.graphs_parts) changes[graphs_key] = "";
    list.add_splits(job, *modules, changes, counts_layers);
  }
  Tunings tunings = std::move(list).take();
  tunings.may_fit_at_full |= !candidate.modules.contains(Recompute::full);
  return tunings;
}

std::vector<LayoutTuning> policy_tunings(const SearchSpace& space, const Candidate& candidate,
                                         bool bounded, bool may_fit_at_full,
                                         const std::function<bool(int)>& may_win) {
  Settings settings = changed(space.given(), candidate.changes);
  const Job job = read_job(settings);
  const int broken = broken_rules(job, settings);
  TuningList list(space, bounded, false, first_policy_order);
  for (int index = -1; auto [changes, is_below_full] : space.features().memory_policies(job)) {
    ++index;
    if ((!may_fit_at_full && !is_below_full) || (may_win && !may_win(index))) continue;
    std::optional<Scenario> scenario = under_policy(space, candidate.changes, changes, broken);
    if (!scenario && candidate.graphs_parts) {
      changes[graphs_key] = "";
      scenario = under_policy(space, candidate.changes, changes, broken);
    }
    if (!scenario) continue;
    const auto modules = candidate.late->of(*scenario, candidate.modules.begin()->second.get());
    if (changes.contains("training.offload_modules") && strains_host_link(*modules)) continue;
    list.add_splits(scenario->job, *modules, changes, false);
  }
  std::vector<LayoutTuning> tunings = std::move(list).take().list;
  for (LayoutTuning& tuning : tunings) tuning.ladder.reset();
  return tunings;
}

}  // namespace stepcast
