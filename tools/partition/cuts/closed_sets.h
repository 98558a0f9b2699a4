#pragma once

// The dynamic programme. The first k parts of a cut form a closed set: one that holds the
// predecessors of all its nodes. So the best cut is a chain of closed sets, and covers every
// topological order at once. A bound on the heaviest part leaves few of them: in a -> b -> c -> d,
// with times of 1 and two parts of at most 2, only {a, b}.

#include "tools/partition/cuts/cut_graph.h"

namespace stepcast::partition {

struct Solution {
  /// Empty if there is none within the memory and the bound, or if the search gave up.
  Cut cut;
  /// The search ran to its end.
  bool is_complete = false;
};

/// The cut whose heaviest part is lightest, among those no heavier than `bound`. It gives up after
/// `work` steps, of about 20 ns each, or when it would have to keep too many sets.
Solution best_cut(const CutGraph& graph, const CutRules& rules, Load bound, std::int64_t work);

/// The same among the cuts that keep the nodes in the order of their numbers.
Cut best_linear_cut(const CutGraph& graph, const CutRules& rules, std::int64_t work);

}  // namespace stepcast::partition
