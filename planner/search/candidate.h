#pragma once

#include <memory>

#include "planner/search/space.h"
#include "planner/search/step_bounds.h"

namespace stepcast {

/// The most that a layout may need, if it is to leave `training.memory_margin` free.
Bytes usable_memory(const Scenario& scenario);

/// A layout's stage split and recomputation.
struct LayoutTuning {
  Changes changes;
  /// Among its layout's tunings, the plainest first. It settles ties.
  int order = 0;
  Duration least_time;
};

/// One layout, and what is known of it before any simulation.
struct Candidate {
  Changes changes;
  /// Why it is illegal, if it is.
  std::string error;
  /// By the kind of recomputation. Its family shares them.
  std::map<Recompute, std::shared_ptr<const ModuleBounds>> modules;
  Duration least_time;
  Bytes usable_memory;
  bool may_fit = true;
};

/// A family's layouts, with their rough bounds.
std::vector<Candidate> candidates_of(const SearchSpace& space, const Changes& family);

/// With `bounded`, only those that may fit, the most promising first. Otherwise all.
std::vector<LayoutTuning> tunings_of(const SearchSpace& space, const Candidate& candidate,
                                     bool bounded);

}  // namespace stepcast
