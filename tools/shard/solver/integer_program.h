#pragma once

#include "tools/shard/solver/relaxation.h"

namespace stepcast::sharding {

/// Solves the problem of the choices and pairs whose bounds are at most `threshold`, for a time
/// under `cutoff`. The bound that it gives holds for that smaller problem.
///
/// A node's choices are binary, and add up to 1. An edge's pairs are continuous, and those with one
/// choice add up to that choice. Each memory limit is one more row.
Choices solve_with_cbc(const ChoiceProblem& problem, const Bounds& bounds, double threshold,
                       double cutoff, const Deadline& deadline, double gap);

}  // namespace stepcast::sharding
