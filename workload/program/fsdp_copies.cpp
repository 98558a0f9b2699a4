#include "workload/program/fsdp_copies.h"

namespace stepcast {
namespace {

/// Puts a copy of all that the collectives of the phase `moved` move at the start of a block.
void prepend_copy(std::map<Phase, Block>& blocks, Phase moved, Phase phase, const char* name) {
  if (!blocks.contains(moved) || !blocks.contains(phase)) return;
  Bytes size;
  for (const Task& task : blocks.at(moved).tasks) {
    if (const auto* call = std::get_if<Communication>(&task.work)) size += call->bytes;
  }
  if (size == Bytes()) return;
  std::vector<Task>& tasks = blocks.at(phase).tasks;
  for (Task& task : tasks) {
    for (int& earlier : task.after) ++earlier;
  }
  if (tasks.front().stream != main_stream) tasks.front().after.push_back(0);
  Task copy{name, Kernel(Roofline{.traffic = size * 2})};
  copy.acquire(MemoryKind::temporary, "FSDP2's buffer", size);
  copy.release(MemoryKind::temporary, "FSDP2's buffer", size);
  tasks.insert(tasks.begin(), std::move(copy));
}

}  // namespace

void add_fsdp2_copies(std::map<Phase, Block>& blocks) {
  prepend_copy(blocks, Phase::forward_gather, Phase::forward, "copy out weights");
  for (const Phase phase : {Phase::input_gradient, Phase::backward})
    prepend_copy(blocks, Phase::backward_gather, phase, "copy out weights");
  prepend_copy(blocks, Phase::reduce, Phase::reduce, "copy in gradients");
}

}  // namespace stepcast
