#pragma once

// Ways from one placement of a tensor to another, a step at a time.

#include <map>
#include <string>
#include <tuple>

#include "workload/passes/reshard.h"

namespace stepcast {

/// Every single step, over any number of axes, that leaves all parts whole: a slice, an all-gather
/// of a dimension's last axes, an all-to-all that moves those to another dimension, and an
/// all-reduce or a reduce-scatter of partial sums.
std::vector<ReshardStep> steps_from(const Graph& graph, const Dims& dims, const Placement& from);

bool divides(const Graph& graph, const Dims& dims, const Placement& placement);

/// "bf16 [batch, seq, hidden]".
std::string tensor_kind(const Graph& graph, Tensor tensor);

/// The routes that a plan has chosen.
class Routes {
 public:
  /// For tensors of a `tensor_kind`: all the placements from the first to the last.
  void add(const std::string& kind, std::vector<Placement> placements);

  /// As `reshard`, which it calls where it has no route. Throws an InputError without a place if
  /// two placements of a route are not one step apart.
  Tensor follow(Graph& graph, Tensor tensor, const Placement& wanted, Phase phase) const;

 private:
  std::map<std::tuple<std::string, Placement, Placement>, std::vector<Placement>> routes_;
};

}  // namespace stepcast
