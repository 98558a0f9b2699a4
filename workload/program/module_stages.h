#pragma once

// The steps of `build_sharded_modules`, for a planner that shards the modules itself.

#include "workload/passes/optimizer.h"
#include "workload/sheets/stack.h"

namespace stepcast {

/// With gradients and recomputation, but not yet sharded. Sheets also give their `strategies`.
Modules build_whole_modules(const Job& job, Strategies& strategies);
inline Modules build_whole_modules(const Job& job) {
  Strategies unused;
  return build_whole_modules(job, unused);
}

OptimizerOptions optimizer_options(const Job& job, ModuleKind module);

}  // namespace stepcast
