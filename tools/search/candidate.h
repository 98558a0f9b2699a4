#pragma once

#include <memory>
#include <mutex>

#include "tools/search/bounds/family_bound.h"
#include "tools/search/bounds/step_bounds.h"

namespace stepcast {

/// Lowers a family's modules under the recomputation that few of its layouts need, once one does.
/// Threads may share it.
class LateBounds {
 public:
  std::shared_ptr<const ModuleBounds> of(const Scenario& scenario, const ModuleBounds* sibling);

 private:
  std::mutex mutex_;
  /// Cached by the `lowered_part` of the job.
  std::vector<std::pair<Job, std::shared_ptr<const ModuleBounds>>> known_;
};

/// One layout, and what is known of it before any simulation.
struct Candidate {
  Changes changes;
  /// Why it is illegal. Empty if it is legal.
  std::string error;
  /// The module bounds for the kinds of recomputation that it starts with. A family's layouts
  /// share them.
  std::map<Recompute, std::shared_ptr<const ModuleBounds>> modules;
  /// The kinds that it tries only if it doesn't fit without any.
  std::vector<Recompute> later_modes;
  /// Absent if the layout can't fit.
  std::optional<Duration> time_bound;
  std::shared_ptr<LateBounds> late;
  /// Whether the search chose CUDA graphs of parts of layers, which exclude some recomputation.
  bool graphs_parts = false;
};

/// Sets each switch to the first of its values that breaks the fewest launch rules.
Changes preferred_switches(const SearchSpace& space, const Changes& layout);

/// Lists a family's layouts, with the bounds that need no schedule. With `state`, those whose state
/// can't fit aren't lowered. `switches` are the family's `preferred_switches`, if those are known.
std::vector<Candidate> candidates_of(const SearchSpace& space, const Changes& family,
                                     StateBound* state, const Changes* switches = nullptr);

/// Places the job's layers in each way that its simulation may settle on.
void for_each_simulated_split(Job& job, const ModuleBounds& modules, TrainingStep& step,
                              const std::function<void()>& visit);
/// Places the job's layers in each way that the search tries, and visits the change, if any.
void for_each_split(const SearchSpace& space, Job& job, const ModuleBounds& modules,
                    TrainingStep& step, const std::function<void(Changes)>& visit);

}  // namespace stepcast
