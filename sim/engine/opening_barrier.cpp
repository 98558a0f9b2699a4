#include "sim/engine/opening_barrier.h"

#include <algorithm>
#include <map>

namespace stepcast {
namespace {

bool is_device_kernel(const CompiledTask& task) {
  return task.call == nullptr && task.role == Stream::Role::device;
}

}  // namespace

std::optional<OpeningBarrier> OpeningBarrier::of(const CompiledBlock& block, double slowness) {
  const auto first = std::ranges::find_if(block.tasks, [](const CompiledTask& task) {
    return !is_device_kernel(task) || task.stream != main_stream || task.synchronises_host;
  });
  if (first == block.tasks.end() || first->call == nullptr || first->call->eager ||
      first->stream != main_stream)
    return std::nullopt;

  OpeningBarrier barrier;
  barrier.task_ = &*first;
  for (const CompiledTask& task : std::span(block.tasks).first(first->index + 1)) {
    const Duration time = &task == &*first ? Duration() : task.duration_at(slowness);
    barrier.kernels_ += time;
    barrier.launch_bound_ = std::max(barrier.launch_bound_, task.launched_after) + time;
  }

  // The earliest ends of the later tasks and of their streams, from the barrier's end.
  std::vector<Duration> ends(block.tasks.size());
  std::map<int, Duration> stream_ends{{main_stream, Duration()}};
  for (const CompiledTask& task : std::span(block.tasks).subspan(first->index + 1)) {
    const auto [stream, is_new] = stream_ends.try_emplace(task.stream);
    bool waits = !is_new;
    Duration& time = stream->second;
    for (const int earlier : task.task->after) {
      waits = waits || earlier >= first->index;
      time = std::max(time, ends[earlier]);
    }
    if (!waits) return std::nullopt;
    barrier.lead_needed_ = std::max(barrier.lead_needed_, task.launched_after - time);
    if (is_device_kernel(task)) time += task.duration_at(slowness);
    ends[task.index] = time;
  }
  return barrier;
}

RankResult OpeningBarrier::with_wait(RankResult result, Duration lead, Duration wait) const {
  result.rest.length += wait;
  result.rest.times[static_cast<std::size_t>(TimeCategory::communication)] += wait;
  if (result.rest.peak_time > arrival(lead)) result.rest.peak_time += wait;
  if (result.host_clock) *result.host_clock += wait;
  return result;
}

}  // namespace stepcast
