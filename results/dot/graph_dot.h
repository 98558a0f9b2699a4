#pragma once

#include <iosfwd>

#include "core/files.h"
#include "workload/program/training_step.h"

namespace stepcast {

/// For Graphviz. A box is an operator with its results, and an ellipse a tensor that comes from
/// outside or lasts the step. A tensor shows its dimensions, their axes and one rank's sizes.
void write_dot(std::ostream& out, const Graph& graph);

/// What a rank runs: a frame for each kind of module on its stage, whose tensors show which part is
/// that rank's. Without a rank, all of them, joined by their collectives.
void write_device_dot(std::ostream& out, const TrainingStep& step, std::optional<Rank> rank);

/// One file for all ranks or, if its name holds %d, one for each.
void add_device_dots(OutputFiles& files, const std::string& path, const TrainingStep& step);

}  // namespace stepcast
