#include "tools/search/block_bound.h"

#include <deque>
#include <utility>

namespace stepcast {
namespace {

/// A task beside the main stream may start late and end early. So it counts as taking its memory
/// only once a task of the main stream has waited for it, and as giving memory back at once.
MemoryChange least_memory(const Block& block, const std::vector<Duration>& times) {
  MemoryChange change;
  std::vector<Bytes> untaken(block.tasks.size());
  Bytes held;
  for (int index = 0; index < length(block.tasks); ++index) {
    const Task& task = block.tasks[index];
    if (task.stream == main_stream) {
      for (const int earlier : task.after) held += std::exchange(untaken[earlier], {});
      held += task.acquires.total();
      if (times[index] > Duration()) change.peak = std::max(change.peak, held);
    } else {
      untaken[index] = task.acquires.total();
    }
    held -= task.releases.total();
    change.net += task.acquires.total() - task.releases.total();
  }
  return change;
}

/// Of the tasks on `stream` that `task` names, or -1.
int last_awaited(const Block& block, const Task& task, int stream) {
  int last = -1;
  for (const int earlier : task.after) {
    if (block.tasks[earlier].stream == stream) last = std::max(last, earlier);
  }
  return last;
}

/// The main stream's own tasks, and what its kernels lose to the collectives that they hide. One of
/// those counts only if the main stream waits for it, and can run nothing but kernels until then.
Duration time_with_slowdown(const Block& block, const std::vector<Duration>& times,
                            double slowdown) {
  struct Hidden {
    int index = 0;
    /// The last task of the main stream that has ended before it starts.
    int follows = 0;
  };
  std::deque<Hidden> unawaited;
  int followed = -1;
  int last_unslowed = -1;
  Duration own;
  Duration beside;
  for (int index = 0; index < length(block.tasks); ++index) {
    const Task& task = block.tasks[index];
    const auto* kernel = std::get_if<Kernel>(&task.work);
    if (task.stream == overlap_stream) {
      followed = std::max(followed, last_awaited(block, task, main_stream));
      if (kernel == nullptr) unawaited.push_back({index, followed});
    }
    if (task.stream != main_stream) continue;
    const int awaited = last_awaited(block, task, overlap_stream);
    for (; !unawaited.empty() && unawaited.front().index <= awaited; unawaited.pop_front()) {
      if (unawaited.front().follows >= last_unslowed) beside += times[unawaited.front().index];
    }
    if (kernel == nullptr || std::holds_alternative<HostCopy>(*kernel)) last_unslowed = index;
    own += times[index];
  }
  constexpr double below_the_engines_rounding = 0.999;
  return own + beside.scaled(slowdown * below_the_engines_rounding);
}

}  // namespace

BlockBound bound_block(const Block& block, int stream, const std::vector<Duration>& times,
                       const Runtime& runtime) {
  BlockBound bound{.stream = stream,
                   .launch_time = runtime.launch_cost * length(times),
                   .memory = least_memory(block, times)};
  std::array<Duration, stream_count> free_at{};
  std::vector<Duration> ends(block.tasks.size());
  for (int index = 0; index < length(block.tasks); ++index) {
    const Task& task = block.tasks[index];
    Duration start = free_at.at(task.stream);
    for (const int earlier : task.after) start = std::max(start, ends[earlier]);
    ends[index] = free_at.at(task.stream) = start + times[index];
    if (task.stream == stream && std::holds_alternative<Kernel>(task.work))
      bound.kernel_time += times[index];
  }
  bound.time = free_at.at(stream);
  if (stream == main_stream)
    bound.time = std::max(bound.time, time_with_slowdown(block, times, runtime.overlap_slowdown));
  return bound;
}

}  // namespace stepcast
