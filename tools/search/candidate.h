#pragma once

#include <memory>

#include "tools/search/space.h"
#include "tools/search/step_bounds.h"

namespace stepcast {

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
  bool may_fit = true;
};

/// A family's layouts, with the bounds that need no schedule. With `bounded`, those whose state
/// can't fit get no modules.
std::vector<Candidate> candidates_of(const SearchSpace& space, const Changes& family, bool bounded);

/// With `bounded`, only those that may fit, the most promising first. Otherwise all.
std::vector<LayoutTuning> tunings_of(const SearchSpace& space, const Candidate& candidate,
                                     bool bounded);

}  // namespace stepcast
