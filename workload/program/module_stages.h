#pragma once

// Runs the passes that turn a job into each rank's graphs. A planner may stop before sharding, and
// a partition before the optimizer.

#include "workload/passes/optimizer.h"
#include "workload/sheets/stack.h"

namespace stepcast {

/// With gradients and recomputation, but not yet sharded. Sheets also give their `strategies`.
Modules build_whole_modules(const Job& job, Strategies& strategies);
inline Modules build_whole_modules(const Job& job) {
  Strategies unused;
  return build_whole_modules(job, unused);
}

OptimizerOptions optimizer_options(const Job& job, ModuleRole role);

/// Each rank's graphs, with gradients, recomputation and collectives.
Modules shard_modules(const Job& job);
/// Adds the gradients' reduction and the optimizer step to those, unless the job is forward only.
Modules with_optimizers(const Job& job, Modules modules);

inline Modules build_sharded_modules(const Job& job) {
  return with_optimizers(job, shard_modules(job));
}

}  // namespace stepcast
