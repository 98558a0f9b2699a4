#include "scenario/allocator.h"

#include <algorithm>

namespace stepcast {

Bytes largest_tensor(const Block& block) {
  Bytes largest;
  for (const Task& task : block.tasks) {
    // A task with no operator moves many tensors at once, or one that is counted elsewhere.
    if (!task.ops.empty()) largest = std::max(largest, task.largest_tensor);
  }
  return largest;
}

Bytes tp_buffer(const Job& job, const Modules& modules) {
  if (job.framework.tp_hiding == TpHiding::none || job.layout.tp == 1) return {};
  const Graph& head = modules[modules.head()];
  return Bytes(head.local_bytes(head.input).count() / job.model.residual_streams) *
         (job.layout.sequence_parallel ? job.layout.tp : 1);
}

std::vector<BlockSizes> block_sizes(const Job& job, const TrainingStep& step) {
  const Program& program = step.program;
  std::vector<Bytes> by_block(program.blocks.size());
  std::ranges::transform(program.blocks, by_block.begin(), largest_tensor);
  std::vector<BlockSizes> sizes(program.stages.size(),
                                {.tp_buffer = tp_buffer(job, *step.modules)});
  for (int stage = 0; stage < length(sizes); ++stage) {
    const std::vector<std::int64_t> counts = program.block_counts(stage);
    Bytes& largest = sizes[stage].largest_tensor;
    for (int block = 0; block < length(counts); ++block) {
      if (counts[block] > 0) largest = std::max(largest, by_block[block]);
    }
  }
  return sizes;
}

Bytes reserved_memory(Bytes live, const BlockSizes& sizes, const MemoryOverheads& overheads) {
  return live + live.scaled(overheads.allocator_slack) +
         sizes.largest_tensor.scaled(overheads.spare_blocks) +
         sizes.tp_buffer.scaled(overheads.tp_buffers);
}

}  // namespace stepcast
