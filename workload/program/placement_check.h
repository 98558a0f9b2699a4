#pragma once

// A step that held a module twice, or not at all, would still run and give plausible numbers. So
// every lowering is checked against the model. These throw a SimulationError.

#include "workload/program/training_step.h"

namespace stepcast {

/// The chunks hold each layer once, and only those at the ends may have none.
void check_split(const Job& job, const std::vector<int>& chunk_layers);

/// The stages hold each of the model's modules once, and store and update each parameter once.
/// A bidirectional schedule holds everything twice, and a tied weight is held twice if its two
/// users are on different stages.
void check_placement(const Job& job, const TrainingStep& step);

}  // namespace stepcast
