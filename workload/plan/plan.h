#pragma once

// A sharding plan as plain text, in the notation of `notation.h`. It names no size, so `verify` can
// apply it to a shrunken model.

#include <map>
#include <string>
#include <vector>

namespace stepcast {

struct PlannedOp {
  std::string name;
  /// "S0RS1 = S0RR x RS1".
  std::string strategy;

  bool operator==(const PlannedOp&) const = default;
};

struct PlannedReshard {
  /// "bf16 [batch, seq, hidden]".
  std::string tensor;
  /// "S0RR+P1 -> S0S1R".
  std::string steps;

  auto operator<=>(const PlannedReshard&) const = default;
};

struct ShardingPlan {
  /// The mesh's axes, by their digits.
  std::vector<std::string> axes;
  /// How the tensor between two blocks is placed, and its gradient.
  std::string boundary;
  /// By a module's name: each operator that is not another's gradient or repetition, in order.
  /// Empty while the plan is being sought.
  std::map<std::string, std::vector<PlannedOp>> blocks;
  std::vector<PlannedReshard> routes;

  bool operator==(const ShardingPlan&) const = default;
};

}  // namespace stepcast
