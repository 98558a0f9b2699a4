#pragma once

// A fit to hundreds of runs can't afford a simulation for each of its evaluations. It works on a
// smooth model of each run instead, and a few simulations correct that model as the fit moves.

#include <memory>

#include "tools/calibrate/fits/solver.h"

namespace stepcast {

/// Returns a solver whose terms are cheap, and agree with the `exact` ones around its solution.
/// Each of those gives one time's error, or none. The first models are made at `start`.
std::unique_ptr<Solver> solver_on_surrogates(std::vector<Unknown> unknowns,
                                             const std::vector<Term>& exact,
                                             std::vector<double> start);

}  // namespace stepcast
