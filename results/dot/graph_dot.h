#pragma once

#include <iosfwd>

#include "core/files.h"
#include "workload/program/training_step.h"

namespace stepcast {

/// Writes DOT for Graphviz. A box is an operator with its results, and an ellipse is an input or a
/// persistent tensor. A tensor shows its dimensions, the mesh axes that split them, and local
/// sizes.
void write_dot(std::ostream& out, const Graph& graph);

/// Draws what a rank runs, with a frame for each distinct module on its stage. Without a rank, it
/// draws all ranks, connected by their collectives.
void write_device_dot(std::ostream& out, const TrainingStep& step, std::optional<Rank> rank);

/// Adds one file for all ranks or, if the path contains %d, one for each rank.
void add_device_dots(OutputFiles& files, const std::string& path, const TrainingStep& step);

}  // namespace stepcast
