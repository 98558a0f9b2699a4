#include "sim/engine/serial_tasks.h"

#include <algorithm>

namespace stepcast {
namespace {

/// When the task would end if it started now, or `never` if that isn't certain.
Duration end_of_serial_task(const EngineState& state, const RankState& rank,
                            const CompiledTask& task) {
  if (task.call == nullptr)
    return Progress(state.now, task.duration_at(rank.hardware.slowness))
        .set_speed(state.now, rank.compute_speed);
  const FoldedGroup& group = state.folded.groups[rank.group_of(*task.call)];
  const TimedCollective& collective = group.collective_of(*task.call);
  return state.network.would_be_isolated(collective) ? state.now + *collective.isolated_time
                                                     : EventQueue::never;
}

}  // namespace

[[gnu::noinline, gnu::flatten]] void run_serial_tasks(EngineState& state) {
  RankState& rank = state.ranks.front();
  // Another kernel would change how the time is counted. And while this instant has yet to set the
  // speeds of flows or kernels, the next event isn't known.
  if (rank.busy[TimeCategory::compute] > 0 || !state.network.is_settled() ||
      !state.overlap_changed.empty())
    return;
  const Duration horizon = std::min(state.horizon, state.events.next_time());
  while (const TaskQueues::QueueEntry* next = rank.queues.next(main_stream)) {
    const CompiledTask& task = *next->task;
    const Duration slack = state.now - rank.queues.launch_start(main_stream) - task.launched_after;
    if (!task.is_serial || slack < Duration()) return;
    const Duration end = end_of_serial_task(state, rank, task);
    if (end >= horizon || end == state.now) return;

    rank.min_slack = std::min(rank.min_slack, slack);
    if (task.acquires) rank.account.memory().allocate(task.acquired);
    rank.account.charge(state.now = end,
                        task.call == nullptr ? TimeCategory::compute : TimeCategory::communication);
    if (task.releases) rank.account.memory().release(task.released);
    rank.queues.finish(rank.queues.take(main_stream));
  }
}

}  // namespace stepcast
