#pragma once

#include <iosfwd>

#include "workload/graph/graph.h"

namespace stepcast {

/// For Graphviz. A box is an operator with its results, and an ellipse a tensor that comes from
/// outside or lasts the step. A tensor shows its dimensions, their axes and one rank's sizes.
void write_dot(std::ostream& out, const Graph& graph);

}  // namespace stepcast
