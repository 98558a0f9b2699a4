#pragma once

// One module of a config's model, as operators between which a partition may cut. An operator is
// one launch of the forward pass, together with the backward launches that belong to it.

#include "sim/device.h"
#include "tools/partition/profile/chunks.h"

namespace stepcast {

/// Operators are numbered from the module's first.
struct ModuleProfile {
  std::vector<ProfiledOp> ops;
  std::vector<ProfiledTensor> tensors;
  std::vector<int> input_readers;
  /// Without readers. Absent for the head.
  std::optional<ProfiledTensor> output;
  /// The operator that each of the graph's ops, and each of its parameters, belongs to. The ops of
  /// the optimizer belong to none.
  std::vector<int> owner_of_op;
  std::vector<int> owner_of_parameter;
};

/// `backward` is the whole backward pass. The operators' resident memory is left to the caller.
ModuleProfile profile_module(const Graph& graph, const Block& forward, const Block& backward,
                             const Device& device);

/// Some operators of a module, as a module of their own.
struct ModulePart {
  Graph graph;
  /// What it reads from other parts, except for the module's input if it `takes_input`.
  ReceivedBytes received;
  /// It has the first reader of the module's input, and so frees that and leaves its gradient.
  bool takes_input = false;
  /// It leaves the module's output, and frees that output's gradient.
  bool gives_output = false;
};

/// `whole` has no optimizer yet, and `profile` is of that graph. `keeps` is by operator.
ModulePart cut_out_part(const Graph& whole, const ModuleProfile& profile,
                        const std::vector<bool>& keeps);

}  // namespace stepcast
