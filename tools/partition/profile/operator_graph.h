#pragma once

// A model as a profiler sees it: operators with times and sizes, but without meaning. Times and the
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
  /// Once a step.
  Duration update;

  /// Held through the whole step.
  MemoryUse resident;
  /// What its replicas all-reduce.
  Bytes gradients;
  /// Kept from forward to backward, and needed during backward alone.
  Bytes saved;
  Bytes scratch;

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
  /// As many bytes travel back.
  bool has_gradient = false;
  /// What moving it takes, where the file says.
  std::optional<Duration> stated_cost;
};

struct OperatorGraph {
  std::vector<ProfiledOp> ops;
  std::vector<ProfiledTensor> tensors;
  /// Otherwise a step has only forward passes.
  bool trains = false;
  /// `resident` is all the memory that an operator needs, with the tensors that it reads.
  bool memory_is_static = false;

  /// Two operators with one weight. Each counts a copy, and the first has no other weight.
  struct Tie {
    int first = 0;
    int second = 0;
  };
  std::optional<Tie> tie;
};

/// The operators, each after those that it reads, and otherwise as they are listed. Throws an
/// InputError, without a place, that names a cycle.
std::vector<int> running_order(const OperatorGraph& graph);

}  // namespace stepcast
