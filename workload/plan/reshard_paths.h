#pragma once

// Reshardings as paths from one placement of a tensor to another, one slice or collective a step.

#include <map>
#include <string>
#include <tuple>

#include "workload/passes/reshard.h"

namespace stepcast {

/// Every single step, over any number of axes, that splits evenly: a slice, an all-gather
/// of a dimension's last axes, an all-to-all that moves those to another dimension, and an
/// all-reduce or a reduce-scatter of partial sums.
std::vector<ReshardStep> steps_from(const Graph& graph, const Dims& dims, const Placement& from);

/// Whether the placement splits every dimension evenly.
bool divides(const Graph& graph, const Dims& dims, const Placement& placement);

/// What a plan identifies a resharded tensor by, as in "bf16 [batch, seq, hidden]".
std::string tensor_kind(const Graph& graph, Tensor tensor);

/// The reshardings that a plan has chosen.
class ReshardPaths {
 public:
  /// Adds a path, as all its placements in order, for the tensors of one `tensor_kind`.
  void add(const std::string& kind, std::vector<Placement> placements);

  /// As `reshard`, which it calls where the plan gives no path. Throws an InputError without a
  /// place if two placements of a path are not one step apart.
  Tensor follow(Graph& graph, Tensor tensor, const Placement& wanted, Phase phase) const;

 private:
  std::map<std::tuple<std::string, Placement, Placement>, std::vector<Placement>> paths_;
};

}  // namespace stepcast
