#pragma once

// Runs the methods that cut a graph into parts.

#include "tools/partition/cuts/cut_graph.h"

namespace stepcast::partition {

enum class Method : std::uint8_t { ensemble, exact, refinement, clustering, linear, one_cut };

struct CutOptions {
  Method method = Method::ensemble;
  /// Parmesan's K. 0 selects 48 as in its driver, or four for each part if that is more.
  int clusters = 0;
  /// The steps that the dynamic programme may take on the unclustered graph. 0 skips it.
  std::int64_t exact_work = 0;
};

struct FoundCut {
  Method method = Method::exact;
  Cut cut;
  /// The load of its heaviest part.
  Load load = 0;
};

struct Cuts {
  /// The lightest first. Empty if none fits.
  std::vector<FoundCut> found;
  /// No cut that fits is lighter than the first.
  bool is_exact = false;
};

Cuts find_cuts(const CutGraph& graph, const CutRules& rules, const CutOptions& options);

/// For a graph of which no cut fits: raises the memory limit in steps until one does.
Cuts find_oversized_cuts(const CutGraph& graph, CutRules rules, CutOptions options);

}  // namespace stepcast::partition

template <>
inline constexpr auto stepcast::enum_names<stepcast::partition::Method> =
    std::array{"ensemble", "exact", "refinement", "clustering", "linear", "one-cut"};
