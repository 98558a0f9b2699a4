#include "sim/engine/compiled_block.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/error.h"

namespace stepcast {
namespace {

CompiledTask compile(const Task& task, int index, const Stream& stream, const Device& device,
                     const RankLoad& load) {
  CompiledTask compiled{.call = std::get_if<Communication>(&task.work),
                        .index = index,
                        .stream = task.stream,
                        .is_in_order = stream.order == Stream::Order::in_order,
                        .synchronises_host = task.synchronises_host,
                        .acquires = task.acquires != MemoryUse(),
                        .releases = task.releases != MemoryUse(),
                        .acquired = {task.acquires.total(), task.acquires},
                        .released = {task.releases.total(), task.releases},
                        .task = &task};
  if (const auto* kernel = std::get_if<Kernel>(&task.work)) {
    const Kernel own = task.of_experts ? on_share_of_tokens(*kernel, load.expert_tokens)
                                       : on_documents(*kernel, load.documents);
    compiled.duration = kernel_time(own, device);
    compiled.role = std::holds_alternative<HostCopy>(*kernel) ? Stream::Role::link : stream.role;
  } else {
    compiled.is_passive = compiled.call->passive;
    if (deduplicates(compiled.call->dispatch.dispatcher))
      compiled.transfer_kind = TransferKind::dispatch;
    // An in-order stream already fixes the order of its calls.
    compiled.has_sequence_number =
        compiled.call->sequence_number != Communication::no_sequence_number &&
        !compiled.is_in_order;
  }
  return compiled;
}

}  // namespace

CompiledBlock::CompiledBlock(const Block& block, const std::vector<Stream>& streams,
                             const Device& device, const LaunchCosts& launch_costs,
                             const RankLoad& load)
    : waits(block.waits) {
  tasks.reserve(block.tasks.size());
  Duration launched;
  for (const Task& task : block.tasks) {
    const auto is_unknown = [&](int other) { return other < 0 || other >= length(block.tasks); };
    if (task.stream < 0 || task.stream >= length(streams) ||
        std::ranges::any_of(task.after, is_unknown)) {
      throw SimulationError(
          fmt::format("task '{}' names a stream or a task that does not exist.", task.name));
    }
    tasks.push_back(compile(task, length(tasks), streams[task.stream], device, load));
    tasks.back().launched_after = launched += launch_costs.of(task.launches);
  }
  chain_streams(length(streams));
  link_successors();
  for (CompiledTask& task : tasks) {
    task.is_serial = task.next_in_order != nullptr && task.successors.empty() && !task.is_passive &&
                     !task.synchronises_host && task.role == Stream::Role::device;
  }
  if (length(tasks) != 1) return;
  const CompiledTask& task = tasks.front();
  is_lone_transfer = task.call != nullptr && task.call->kind == CollectiveKind::send &&
                     task.stream != main_stream && task.is_in_order && !task.is_passive &&
                     !task.has_dependencies && !task.synchronises_host;
}

void CompiledBlock::chain_streams(int streams) {
  std::vector<CompiledTask*> last_in_stream(streams);
  for (CompiledTask& task : tasks) {
    CompiledTask* previous = std::exchange(last_in_stream[task.stream], &task);
    if (previous == nullptr) {
      parts.push_back({&task});
      continue;
    }
    task.index_in_stream = previous->index_in_stream + 1;
    if (task.is_in_order) previous->next_in_order = &task;
  }
  for (Part& part : parts) part.tasks = last_in_stream[part.first->stream]->index_in_stream + 1;
}

void CompiledBlock::link_successors() {
  // Each edge leads from a task to one that waits for it.
  std::vector<std::pair<int, int>> edges;
  // The host launches what follows a synchronisation only after it, on whatever stream.
  int synchronisation = -1;
  for (CompiledTask& task : tasks) {
    if (synchronisation >= 0 && task.stream != tasks[synchronisation].stream) {
      edges.emplace_back(synchronisation, task.index);
      task.has_dependencies = true;
    }
    if (task.synchronises_host) synchronisation = task.index;
    for (const int other : task.task->after) {
      if (task.is_in_order && other < task.index && tasks[other].stream == task.stream) continue;
      edges.emplace_back(other, task.index);
      task.has_dependencies = true;
    }
    if (!task.is_in_order && !task.has_dependencies) unordered_roots.push_back(&task);
  }
  if (edges.empty() && unordered_roots.empty()) return;

  dependencies.resize(tasks.size());
  std::vector<int> bounds(tasks.size() + 1);
  for (const auto& [awaited, waiting] : edges) {
    ++bounds[awaited];
    ++dependencies[waiting];
  }
  std::partial_sum(bounds.begin(), bounds.end(), bounds.begin());
  successors_.resize(edges.size());
  for (const auto& [awaited, waiting] : edges) successors_[--bounds[awaited]] = waiting;
  for (CompiledTask& task : tasks) {
    task.successors = {successors_.begin() + bounds[task.index],
                       successors_.begin() + bounds[task.index + 1]};
  }
}

}  // namespace stepcast
