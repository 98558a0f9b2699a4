#pragma once

// How often a step pays for each module, so that one of each can stand for all.

#include "tools/shard/solver/choices.h"
#include "workload/program/pipeline_plan.h"

namespace stepcast::sharding {

struct ModuleCount {
  /// On the critical path: its passes of one micro-batch, and its work of once a step.
  double passes = 0;
  double updates = 0;
  /// On the fullest stage but the last, and on the last: its copies, and the most micro-batches
  /// that those hold together.
  StageBytes copies{};
  StageBytes held{};
  /// What it saves goes to the host and back.
  bool is_offloaded = false;
};

/// The least that a module takes under any strategies.
struct LeastPrice {
  Duration time;
  Bytes resident;
  Bytes saved;
};

/// From the job's own stage split and schedule. Both lists are by the id of a base module.
std::vector<ModuleCount> count_modules(const Job& job, const ModuleTable& table,
                                       const std::vector<LeastPrice>& least);

}  // namespace stepcast::sharding
