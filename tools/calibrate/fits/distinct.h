#pragma once

// A user's few measurements can be met in many ways. This moves only the unknowns that they tell
// apart.

#include "tools/calibrate/fits/solver.h"

namespace stepcast {

struct DistinctFit {
  std::vector<double> values;
  /// The unknowns that stay, though they may well be the cause of an error.
  std::vector<int> undecided;
};

/// Fits all unknowns, holds those at their priors whose `proof` the measurements don't give, and
/// fits the rest again. `has_common_factor`: what one factor on all the unknowns that need no
/// proof can explain, however large, proves no other.
DistinctFit solve_identifiable(Solver& solver, const std::vector<bool>& left_out = {},
                               bool has_common_factor = false);

}  // namespace stepcast
