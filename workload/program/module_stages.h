#pragma once

// From a job to each rank's graphs, in stages, so that a planner can shard the modules itself.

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
inline OptimizerOptions optimizer_options(const Job& job, ModuleKind module) {
  return optimizer_options(job, is_head(module) ? ModuleRole::head : ModuleRole::layer);
}

/// Each rank's graphs, with gradients, recomputation, collectives and the optimizer.
Modules build_sharded_modules(const Job& job);

/// Whether the embedding and the head are on one stage.
bool ends_share_a_stage(const Layout& layout);

}  // namespace stepcast
