#pragma once

// Lower bounds for each module, from its lowered blocks and the simulator's own kernel and
// collective times.

#include "scenario/scenario.h"
#include "tools/search/bounds/block_bound.h"
#include "tools/search/bounds/pass_cache.h"
#include "workload/program/pipeline_plan.h"

namespace stepcast {

struct ModuleBound {
  /// Indexed by Action::Kind.
  std::array<BlockBound, 4> passes;
  /// The forward and the backward pass together, whether or not the backward pass is split.
  BlockBound micro_batch;
  /// As `micro_batch`, but without the blocks that move weights, gradients or saved activations.
  BlockBound compute;
  /// As `micro_batch`, for a rank of any stage whose groups a domain's edge cuts, if there is one.
  BlockBound cut_micro_batch;
  BlockBound end_of_step;
  /// The parts of `end_of_step` that run on side streams: the gather of the weights before the
  /// first pass, and the reduction of the gradients after the last.
  Duration overlapped_gather;
  Duration overlapped_reduce;
  Bytes resident;
  /// What the optimizer step allocates for all modules at once.
  Bytes optimizer_buffers;
  Bytes largest_tensor;
};

/// These hold for all jobs that have the same `lowered_part`, whatever their `recompute_layers`.
struct ModuleBounds {
  ModuleTable table;
  /// Indexed by ModuleId.
  std::vector<ModuleBound> modules;
  PipelineCosts costs;
  /// The size of the tensor that passes between stages, and a lower bound on its transfer.
  Bytes boundary;
  Duration transfer;
  Bytes tp_buffer;
  MemoryOverheads overheads;
  Bytes usable_memory;
  /// No host launches anything before this.
  Duration first_launch;

  /// The memory that a device needs for `live` bytes of tensors, with the allocator's and the
  /// runtime's overheads.
  [[nodiscard]] Bytes with_overheads(Bytes live, Bytes largest_tensor) const {
    return reserved_memory(live, {largest_tensor, tp_buffer}, overheads) + overheads.runtime;
  }
  /// One part of a module's bound. With `may_keep`, it also holds if the module isn't recomputed.
  [[nodiscard]] BlockBound part_of(BlockBound ModuleBound::* part, ModuleId id,
                                   bool may_keep) const {
    return may_keep ? faster_of(modules[id].*part, modules[table.kept(id)].*part)
                    : modules[id].*part;
  }
};

/// A module's forward and backward pass together, without any work on its weights or gradients.
struct PassBound {
  Duration time;
  /// If its collectives were hidden.
  Duration kernels;
  Duration host;
  /// What its forward pass keeps on the device.
  Bytes saved;
  ModuleId id = 0;
  ModuleRole role = ModuleRole::layer;
  /// How many positions run it.
  int copies = 1;
};

/// These hold for any dp, pp and ZeRO, which can only add to the passes.
struct PassBounds {
  /// Without variants. The head is the last.
  std::vector<PassBound> modules;
  /// What a device has for its tensors.
  Bytes capacity;
};

/// The scenario must have one stage, no ZeRO, and no count of recomputed layers. The cache may be
/// null.
PassBounds bound_passes(const Scenario& scenario, PassCache* cache);

/// `recompute` replaces the scenario's own. If there are bounds under another kind of
/// recomputation, the modules that aren't recomputed are copied from that `sibling`.
ModuleBounds bound_modules(const Scenario& scenario, Recompute recompute,
                           const ModuleBounds* sibling = nullptr);

}  // namespace stepcast
