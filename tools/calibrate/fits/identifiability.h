#pragma once

// Identifiability: many sets of values fit a user's few measurements equally well, so only the
// unknowns that the measurements tell apart may move.

#include "tools/calibrate/fits/solver.h"

namespace stepcast {

struct IdentifiableFit {
  std::vector<double> values;
  /// The unknowns that stay at their priors, although they may be the cause of an error.
  std::vector<int> unidentified;
};

/// Fits all unknowns, fixes the unidentifiable ones at their priors, and fits the rest again. With
/// `has_common_factor`, an error that one factor on all unconditionally fitted unknowns can explain
/// identifies no other unknown.
IdentifiableFit solve_identifiable(Solver& solver, const std::vector<bool>& left_out = {},
                                   bool has_common_factor = false);

}  // namespace stepcast
