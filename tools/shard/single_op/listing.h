#pragma once

// A lone operator's strategies, and a lone tensor's reshardings. Each is sharded as a block is, and
// its costs are read off that graph.

#include "tools/shard/prices.h"
#include "tools/shard/single_op/single_op.h"

namespace stepcast::sharding {

/// The first devices of a cluster, as one mesh.
struct LoneHardware {
  Device device;
  Prices prices;
  std::string cluster;
  std::vector<std::string> warnings;
};

/// `overrides` are as for `--set`, on top of dgx-h100.
LoneHardware lone_hardware(const Graph& graph, const std::vector<std::string>& overrides);

/// A collective or a slice.
struct LoneStep {
  bool is_backward = false;
  std::string kind;
  std::string tensor;
  /// Their digits.
  std::string axes;
  int ranks = 1;
  /// As in nccl-tests. For a slice, its result.
  Bytes bytes;
  Duration time;
  /// The tensor's placement after it.
  std::string result;
};

struct PassCost {
  Flops flops;
  /// What its kernels read and write.
  Bytes traffic;
  /// Forward: the operands and the result. Backward: the operands' gradients.
  Bytes memory;
  /// Kernels and collectives, one after another.
  Duration time;
};

struct LoneStrategy {
  std::string name;
  /// What each rank runs. It ends with every gradient placed as its operand is.
  Graph graph;
  PassCost forward;
  PassCost backward;
  std::vector<LoneStep> collectives;
};

/// A partial result comes once all-reduced, and once for each dimension that a reduce-scatter can
/// split.
std::vector<LoneStrategy> list_strategies(const Graph& whole, LoneHardware& hardware);

struct LoneResharding {
  /// It takes the input to the output, and the output's gradient back.
  Graph graph;
  std::vector<LoneStep> steps;
};

/// `ends` is like "S0R -> RS1".
LoneResharding cheapest_resharding(const Graph& tensor, const std::string& ends,
                                   LoneHardware& hardware);

}  // namespace stepcast::sharding
