#pragma once

// The integer program has each distinct module once. These counts say how often a step pays for it.

#include "tools/shard/solver/choices.h"
#include "workload/program/pipeline_plan.h"

namespace stepcast::sharding {

struct ModuleCount {
  /// How many of its micro-batches, and of its optimizer steps, are on the critical path.
  double passes = 0;
  double updates = 0;
  /// For the fullest stage before the last, and for the last: how many copies of it the stage has,
  /// and how many micro-batches those hold together at the peak.
  StageBytes copies{};
  StageBytes held{};
};

/// Lower bounds on a module's price under any strategies.
struct MinPrice {
  Duration time;
  Bytes resident;
  Bytes saved;
};

/// Counts from the job's own stage split and schedule. Both lists are indexed by base module.
std::vector<ModuleCount> count_modules(const Job& job, const ModuleTable& table,
                                       const std::vector<MinPrice>& min_prices);

}  // namespace stepcast::sharding
