#include "tools/search/bounds/block_bound.h"

#include <deque>
#include <utility>

namespace stepcast {
namespace {

/// A task on a side stream may start late and end early. So it counts as taking its memory only
/// once a task of the main stream has waited for it, and as freeing memory at once.
void bound_memory(const Block& block, const std::vector<Duration>& times, BlockBound& bound) {
  std::vector<Bytes> pending(block.tasks.size());
  Bytes held;
  for (int index = 0; index < length(block.tasks); ++index) {
    const Task& task = block.tasks[index];
    if (task.stream == main_stream) {
      for (const int earlier : task.after) held += std::exchange(pending[earlier], {});
      held += task.acquires.total();
      if (times[index] > Duration()) bound.peak_memory = std::max(bound.peak_memory, held);
    } else {
      pending[index] = task.acquires.total();
    }
    held -= task.releases.total();
    bound.net_memory += task.acquires.total() - task.releases.total();
  }
}

/// The last task on `stream` that `task` depends on, or -1.
int last_dependency(const Block& block, const Task& task, int stream) {
  int last = -1;
  for (const int earlier : task.after) {
    if (block.tasks[earlier].stream == stream) last = std::max(last, earlier);
  }
  return last;
}

/// The time of the collectives that are certain to slow kernels down: the main stream waits for
/// each, and can run nothing but kernels from its start until then.
Duration overlapped_time(const Block& block, const std::vector<Duration>& times) {
  // Each collective in flight, with the last task of the main stream that ends before it starts.
  std::deque<std::pair<int, int>> in_flight;
  int predecessor = -1;
  int last_non_kernel = -1;
  Duration sum;
  for (int index = 0; index < length(block.tasks); ++index) {
    const Task& task = block.tasks[index];
    const auto* kernel = std::get_if<Kernel>(&task.work);
    if (task.stream == overlap_stream) {
      predecessor = std::max(predecessor, last_dependency(block, task, main_stream));
      // A dispatcher's own kernels may slow others less.
      const auto* call = std::get_if<Communication>(&task.work);
      if (call != nullptr && !deduplicates(call->dispatch.dispatcher))
        in_flight.emplace_back(index, predecessor);
    }
    if (task.stream != main_stream) continue;
    const int awaited = last_dependency(block, task, overlap_stream);
    for (; !in_flight.empty() && in_flight.front().first <= awaited; in_flight.pop_front()) {
      if (in_flight.front().second >= last_non_kernel) sum += times[in_flight.front().first];
    }
    if (kernel == nullptr || std::holds_alternative<HostCopy>(*kernel)) last_non_kernel = index;
  }
  return sum;
}

}  // namespace

BlockBound faster_of(const BlockBound& a, const BlockBound& b) {
  BlockBound faster{.kernels = std::min(a.kernels, b.kernels), .host = std::min(a.host, b.host)};
  std::ranges::transform(a.streams, b.streams, faster.streams.begin(), std::ranges::min);
  return faster;
}

BlockBound bound_block(const Block& block, const std::vector<Duration>& times,
                       const Runtime& runtime) {
  BlockBound bound{.host = host_time(block, runtime.launch_costs())};
  bound_memory(block, times, bound);
  std::array<Duration, side_stream_end> free_at{};
  std::vector<Duration> ends(block.tasks.size());
  for (int index = 0; index < length(block.tasks); ++index) {
    const Task& task = block.tasks[index];
    Duration start = free_at.at(task.stream);
    for (const int earlier : task.after) start = std::max(start, ends[earlier]);
    ends[index] = free_at.at(task.stream) = start + times[index];
    bound.streams.at(task.stream) += times[index];
    if (task.stream == main_stream && std::holds_alternative<Kernel>(task.work))
      bound.kernels += times[index];
  }
  const Duration slowdown =
      overlapped_time(block, times).scaled(runtime.overlap_slowdown * rounding_margin);
  bound.streams[main_stream] = std::max(free_at[main_stream], bound.time() + slowdown);
  return bound;
}

}  // namespace stepcast
