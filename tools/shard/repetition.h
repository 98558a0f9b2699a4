#pragma once

// How often a step pays for each block, so that one of each can stand for all.

#include "tools/shard/solver/choices.h"
#include "workload/program/pipeline_plan.h"

namespace stepcast::sharding {

struct Repetition {
  /// On the critical path: its passes of one micro-batch, and its work of once a step.
  double passes = 0;
  double updates = 0;
  /// On the fullest stage but the last, and on the last: its copies, and the most micro-batches
  /// that those hold together.
  Memories copies{};
  Memories held{};
};

/// The least that a block takes under any strategies.
struct LeastPrice {
  Duration time;
  Bytes resident;
  Bytes saved;
};

template <class Value>
using ByModule = std::array<Value, module_kinds.size()>;

/// From the job's own stage split and schedule.
ByModule<Repetition> repetitions(const Job& job, const ByModule<LeastPrice>& least);

}  // namespace stepcast::sharding
