#pragma once

// The least that each module's blocks take, read off the lowered blocks with the simulator's own
// kernel and collective times.

#include "scenario/scenario.h"
#include "tools/search/block_bound.h"
#include "workload/program/pipeline_plan.h"

namespace stepcast {

struct ModuleBound {
  std::array<BlockBound, phase_count> blocks;
  Bytes resident;
  Bytes resident_without_tied;
  Bytes largest_tensor;

  [[nodiscard]] const BlockBound& operator[](Phase phase) const {
    return blocks.at(static_cast<std::size_t>(phase));
  }
};

/// These hold for all jobs that differ only in `recompute_layers`, the stage split, the number of
/// chunks, and among gpipe, 1f1b and interleaved.
struct ModuleBounds {
  std::array<ModuleBound, module_kinds.size()> modules;
  PipelineCosts costs;
  /// What passes between stages, and the least time that it takes.
  Bytes boundary;
  Duration transfer;
  Bytes tp_buffer;
  MemoryOverheads overheads;
  Bytes usable_memory;

  /// All that a device needs, if its tensors take `live` and this is the largest.
  [[nodiscard]] Bytes with_overheads(Bytes live, Bytes largest_tensor) const {
    return reserved_memory(live, {largest_tensor, tp_buffer}, overheads) + overheads.runtime;
  }

  /// For the same job with `recompute` none.
  [[nodiscard]] ModuleBounds without_recomputation() const;
};

/// With `recompute`, which replaces the scenario's own. The layers that are kept are taken from
/// `sibling`, the bounds with another kind of recomputation, if there are any.
ModuleBounds bound_modules(const Scenario& scenario, Recompute recompute,
                           const ModuleBounds* sibling = nullptr);

}  // namespace stepcast
