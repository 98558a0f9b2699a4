#include "tools/shard/hidden_collectives.h"

#include <algorithm>

#include "core/lists.h"
#include "workload/ops/collective.h"
#include "workload/program/block_library.h"
#include "workload/program/overlap.h"

namespace stepcast::sharding {
namespace {

/// Whether the main stream computes between the task's start and its first wait for the task.
bool runs_beside_compute(const Block& block, int task) {
  if (block.tasks[task].stream == main_stream) return false;
  for (int later = task + 1; later < length(block.tasks); ++later) {
    if (contains(block.tasks[later].after, task)) return false;
    if (is_matmul_or_attention(block.tasks[later])) return true;
  }
  return false;
}

/// A partial result is reduced, and any other is gathered.
CollectiveKind likely_collective(const Graph& module, Tensor tensor) {
  const bool is_partial = std::ranges::any_of(module.ops, [&](const Op& op) {
    return contains(op.outputs, tensor) && (op.kind->has_reduction || op.pack != 0);
  });
  return is_partial ? CollectiveKind::reduce_scatter : CollectiveKind::all_gather;
}

}  // namespace

std::vector<bool> find_hidden_collectives(const Job& job, const Graph& module,
                                          const std::vector<Crossing>& crossings) {
  const BlockOptions options = block_options(job, false);
  std::vector<bool> hidden(crossings.size());
  if (options.tp_axes.empty()) return hidden;

  Graph probe = module;
  probe.ops.clear();
  std::vector<int> crossing_of_op;
  std::vector<Op> all = module.ops;
  for (int index = 0; index < length(all); ++index) {
    for (int each = 0; each < length(crossings); ++each) {
      const auto [tensor, reader] = crossings[each];
      if (reader != index) continue;
      const ReshardStep step{
          false, {likely_collective(module, tensor), options.tp_axes}, module[tensor].placement};
      const Tensor moved = ops::add_reshard_step(probe, tensor, step, all[index].phase);
      crossing_of_op.push_back(each);
      // The rest of the reader's pack must read the same tensor, to stay one launch.
      const int pack = all[index].pack;
      for (int member = index;
           member == index || (member < length(all) && pack != 0 && all[member].pack == pack);
           ++member)
        std::ranges::replace(all[member].inputs, tensor, moved);
    }
    probe.ops.push_back(all[index]);
    crossing_of_op.push_back(-1);
  }
  for (const auto& [phase, block] : lower_module(probe, options)) {
    for (int task = 0; task < length(block.tasks); ++task) {
      for (const int op : block.tasks[task].ops) {
        if (crossing_of_op[op] >= 0) hidden[crossing_of_op[op]] = runs_beside_compute(block, task);
      }
    }
  }
  return hidden;
}

}  // namespace stepcast::sharding
