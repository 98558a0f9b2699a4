#pragma once

// The ways to split one layout's layers into stages, and to fit their activations in memory.

#include "tools/search/candidate.h"

namespace stepcast {

struct LayoutTuning {
  /// An empty value takes back one of the layout's own changes.
  Changes changes;
  /// Its index among the layout's tunings, the simplest first. It breaks ties.
  int order = 0;
  Duration time_bound;
  /// It recomputes nothing. If it doesn't fit, the layout goes on to its `policy_tunings`.
  bool keeps_all = false;
  /// False if its memory is known to be too much.
  bool may_fit = true;
  /// The tunings of one stage split that recompute ever more layers have the same number here, and
  /// come in that order. Only the first of them that fits counts.
  std::optional<int> ladder;
};

struct Tunings {
  /// By ascending bound.
  std::vector<LayoutTuning> list;
  /// Whether the layout may fit if it recomputes all.
  bool may_fit_at_full = true;
};

/// The tunings that recompute nothing or whole layers. With `bounded`, those that can't fit are
/// left out, unless they keep all.
Tunings tunings_of(const SearchSpace& space, const Candidate& candidate, bool bounded);

/// The tunings under each of the framework's `MemoryPolicy`. They are no faster than keeping all.
/// `may_win` rules policies out by their indices.
std::vector<LayoutTuning> policy_tunings(const SearchSpace& space, const Candidate& candidate,
                                         bool bounded, bool may_fit_at_full,
                                         const std::function<bool(int)>& may_win = nullptr);

/// `layout`, with `more` laid over it.
Changes overlaid(Changes layout, const Changes& more);

}  // namespace stepcast
