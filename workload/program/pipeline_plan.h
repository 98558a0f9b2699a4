#pragma once

// The part of `build_training_step` that needs no graphs, so a search can try many pipelines on
// modules that it lowered once.

#include "workload/program/block_library.h"

namespace stepcast {

/// What balanced stages and zero-bubble orders are planned from.
struct PipelineCosts {
  ModuleCosts modules;
  Duration transfer;
  /// For each layer and then the head.
  std::vector<std::int64_t> matmul_weights;
  /// Replaces `modules` if the stages' devices differ.
  std::vector<ModuleCosts> by_stage;
};

/// Leaves out `matmul_weights`, which only the stage split reads.
PipelineCosts schedule_costs(const Job& job, const BlockLibrary& blocks, const TaskCost& cost,
                             const Overheads& overheads);
PipelineCosts pipeline_costs(const Job& job, const Modules& modules, const BlockLibrary& blocks,
                             const TaskCost& cost, const Overheads& overheads);

/// Whether several stage splits are simulated and the fastest is kept: the one that balances the
/// estimated times, and those of the other rules.
bool compares_splits(const Job& job);

/// Fills in the step's `chunk_layers`, `module_of`, `chunk_of` and `shares_tied_weight`.
void place_layers(const Job& job, const PipelineCosts& costs, TrainingStep& step);

Schedule plan_schedule(const Layout& layout, int micro_batches, const TrainingStep& step,
                       const PipelineCosts& costs);
inline Schedule plan_schedule(const Job& job, const TrainingStep& step,
                              const PipelineCosts& costs) {
  return plan_schedule(job.layout, job.micro_batches(), step, costs);
}

}  // namespace stepcast
