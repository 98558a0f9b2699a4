#pragma once

#include <memory>

#include "tools/search/bounds/family_bounds.h"

namespace stepcast {

/// A layout's stage split and recomputation.
struct LayoutTuning {
  Changes changes;
  /// Its place among the layout's tunings, the simplest first. It breaks ties.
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
  /// Absent if it can't fit.
  std::optional<Duration> least_time;
};

/// A family's layouts, with the bounds that need no schedule. With `state`, those whose state
/// can't fit aren't lowered.
std::vector<Candidate> candidates_of(const SearchSpace& space, const Changes& family,
                                     StateBound* state);

/// With `bounded`, only those that may fit, by ascending bound. Otherwise all.
std::vector<LayoutTuning> tunings_of(const SearchSpace& space, const Candidate& candidate,
                                     bool bounded);

}  // namespace stepcast
