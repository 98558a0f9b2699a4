#pragma once

// Placements as Alpa and Colossal-AI write them. Each dimension is R (replicated), or S and the
// digits of the axes that split it, the most significant first. +P names the axes that hold partial
// sums. So S0R+P1 is a matrix whose rows are split on axis 0, and which is still to be summed on
// axis 1.

#include <string>

#include "workload/graph/graph.h"

namespace stepcast {

class Notation {
 public:
  /// `names` has the axis for each digit. Parsed placements omit the axes of size 1.
  Notation(const Mesh& mesh, const std::vector<std::string>& names);

  [[nodiscard]] std::string digits(const AxisList& axes) const;
  [[nodiscard]] std::string text(const Placement& placement) const;
  /// "result = input x weight", from the inputs and then the result.
  [[nodiscard]] std::string name(const Operator* kind,
                                 const std::vector<Placement>& operands) const;
  /// "S0R -> RR".
  [[nodiscard]] std::string route(const std::vector<Placement>& placements) const;

  /// These parse what the three above write. They throw an InputError without a location.
  [[nodiscard]] Placement placement(const std::string& text, int dimensions) const;
  [[nodiscard]] std::vector<Placement> operands(const std::string& name, const Graph& graph,
                                                const Op& op) const;
  [[nodiscard]] std::vector<Placement> placements(const std::string& route, int dimensions) const;

 private:
  /// By digit. -1 for an axis of size 1.
  std::vector<Axis> axes_;
};

/// The names of a layout's axes that a plan can use, in the order of their digits.
std::vector<std::string> plan_axes(const Mesh& mesh);

}  // namespace stepcast
