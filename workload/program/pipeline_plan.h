#pragma once

// The part of `build_training_step` that needs no graphs, so a search can try many pipelines on
// modules that it lowered once.

#include "workload/program/block_library.h"

namespace stepcast {

/// What balanced stages and zero-bubble orders are planned from.
struct PipelineCosts {
  ModuleCosts modules;
  Duration transfer;
  /// Of each layer and the head.
  std::vector<std::int64_t> matmul_weights;
  /// In place of `modules`, if the stages' devices differ.
  std::vector<ModuleCosts> by_stage;
};

PipelineCosts pipeline_costs(const Job& job, const Modules& modules, const BlockLibrary& blocks,
                             const TaskCost& cost, Duration launch_cost);

/// Whether the job's split is whichever of several runs fastest: the one that evens out the
/// estimated times, and those of the other rules.
bool compares_splits(const Job& job);

/// Fills in the step's `chunk_layers`, `module_of`, `chunk_of` and `shares_tied_weight`.
void place_layers(const Job& job, const PipelineCosts& costs, TrainingStep& step);

Schedule plan_schedule(const Job& job, const TrainingStep& step, const PipelineCosts& costs);

}  // namespace stepcast
