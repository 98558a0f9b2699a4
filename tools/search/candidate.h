#pragma once

#include <memory>

#include "tools/search/bounds/family_bounds.h"

namespace stepcast {

/// A layout's stage split and recomputation.
struct LayoutTuning {
  Changes changes;
  /// Its index among the layout's tunings, the simplest first. It breaks ties.
  int order = 0;
  Duration time_bound;
};

/// One layout, and what is known of it before any simulation.
struct Candidate {
  Changes changes;
  /// Why it is illegal. Empty if it is legal.
  std::string error;
  /// The module bounds for each kind of recomputation. A family's layouts share them.
  std::map<Recompute, std::shared_ptr<const ModuleBounds>> modules;
  /// Absent if the layout can't fit.
  std::optional<Duration> time_bound;
};

/// Lists a family's layouts, with the bounds that need no schedule. With `state`, those whose state
/// can't fit aren't lowered.
std::vector<Candidate> candidates_of(const SearchSpace& space, const Changes& family,
                                     StateBound* state);

/// Lists a layout's tunings. With `bounded`, it gives only those that may fit, by ascending bound.
std::vector<LayoutTuning> tunings_of(const SearchSpace& space, const Candidate& candidate,
                                     bool bounded);

}  // namespace stepcast
