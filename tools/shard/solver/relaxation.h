#pragma once

#include "tools/shard/solver/choices.h"

namespace stepcast::sharding {

/// Lower bounds on the time of a solution within the memory limits: of any, of one with a given
/// choice, and of one with a given pair. They are laid out as the problem's burdens are.
struct Bounds {
  double least = 0;
  std::vector<std::vector<double>> choices;
  std::vector<std::vector<double>> pairs;
};

/// Memory gets a price instead of a limit, and costs are moved between nodes and edges, with every
/// solution's sum unchanged, so as to raise the sum of the minima (Kolmogorov's sequential
/// reweighted message passing). Stops, with only `least` filled in, once that exceeds `ceiling`.
Bounds bound_choices(const ChoiceProblem& problem, double ceiling);

}  // namespace stepcast::sharding
