#pragma once

// The least that each module takes, from its lowered blocks and the simulator's own kernel and
// collective times.

#include "scenario/scenario.h"
#include "tools/search/bounds/block_bound.h"
#include "workload/program/pipeline_plan.h"

namespace stepcast {

struct ModuleBound {
  /// By Action::Kind.
  std::array<BlockBound, 4> passes;
  /// Forward and backward, however backward is split.
  BlockBound micro_batch;
  /// The same without the blocks that move weights, gradients or saved activations.
  BlockBound compute;
  BlockBound end_of_step;
  /// Of that, on side streams: the gather before the first pass, and the reduction after the last.
  Duration overlapped_gather;
  Duration overlapped_reduce;
  Bytes resident;
  Bytes resident_without_tied;
  /// What the optimizer step allocates for all modules at once.
  Bytes optimizer_buffers;
  Bytes largest_tensor;
};

/// These hold for all jobs that have the same `lowered_part`, whatever their `recompute_layers`.
struct ModuleBounds {
  /// As `with_same_blocks` names it.
  ScheduleKind schedule = ScheduleKind::interleaved;
  ModuleTable table;
  /// By ModuleId.
  std::vector<ModuleBound> modules;
  PipelineCosts costs;
  /// The tensor that passes between stages, and the least time that it takes.
  Bytes boundary;
  Duration transfer;
  Bytes tp_buffer;
  MemoryOverheads overheads;
  Bytes usable_memory;

  /// All that a device needs, if its tensors take `live` and this is the largest.
  [[nodiscard]] Bytes with_overheads(Bytes live, Bytes largest_tensor) const {
    return reserved_memory(live, {largest_tensor, tp_buffer}, overheads) + overheads.runtime;
  }
  /// A part of a module's bound. With `may_keep`, it holds if the module isn't recomputed too.
  [[nodiscard]] BlockBound least(BlockBound ModuleBound::* part, ModuleId id, bool may_keep) const {
    return may_keep ? faster_of(modules[id].*part, modules[table.kept(id)].*part)
                    : modules[id].*part;
  }
  /// For the same job with `recompute` none.
  [[nodiscard]] ModuleBounds without_recomputation() const;
};

/// `recompute` replaces the scenario's own. If there are bounds under another kind of
/// recomputation, the modules that aren't recomputed are copied from that `sibling`.
ModuleBounds bound_modules(const Scenario& scenario, Recompute recompute,
                           const ModuleBounds* sibling = nullptr);

}  // namespace stepcast
