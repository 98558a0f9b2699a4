#pragma once

// A model as a profiler sees it: operators with times and sizes, but no semantics. Times and the
// sizes of tensors are those of one profiled batch.

#include <optional>
#include <string>
#include <vector>

#include "workload/program/memory.h"

namespace stepcast {

struct ProfiledOp {
  static constexpr int no_colour = -1;

  std::string id;
  std::string label;
  Duration forward;
  Duration backward;
  /// The part of `backward` that a schedule may postpone.
  Duration weight_gradient;

  /// Held through the whole step.
  MemoryUse resident;
  /// The bytes that its replicas all-reduce.
  Bytes gradients;
  /// Kept from its forward pass to its backward pass.
  Bytes saved;

  /// Operators of one colour share a stage.
  int colour = no_colour;
  /// Some graphs list the backward pass as operators of its own.
  bool is_backward = false;
};

/// One output of an operator. It travels once to each other stage that reads it.
struct ProfiledTensor {
  int source = 0;
  /// Ascending, and each once.
  std::vector<int> readers;
  Bytes bytes;
  /// A gradient of the same size travels back.
  bool has_gradient = false;
  /// The time of its transfer, if the file gives one.
  std::optional<Duration> stated_cost;
};

struct OperatorGraph {
  std::vector<ProfiledOp> ops;
  std::vector<ProfiledTensor> tensors;
  /// If false, a step has only forward passes.
  bool trains = false;
  /// `resident` is all the memory that an operator needs, with the tensors that it reads.
  bool memory_is_static = false;
  /// Two operators use one weight, and each may count a copy of it.
  bool has_tied_weight = false;
};

/// A topological order that keeps the listed order where it can. If there is a cycle, throws an
/// InputError that names it and has no location.
std::vector<int> running_order(const OperatorGraph& graph);

}  // namespace stepcast
