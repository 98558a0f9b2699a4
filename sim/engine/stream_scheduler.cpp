#include "sim/engine/stream_scheduler.h"

#include <algorithm>
#include <bit>

#include "sim/engine/serial_tasks.h"

namespace stepcast {

void StreamScheduler::dispatch(RankState& rank) {
  rank.is_woken = false;
  for (StreamSet left = rank.queues.take_touched(); left != 0; left &= left - 1) {
    for (int index = std::countr_zero(left); index < state_.streams_per_rank;
         index += stream_set_size)
      dispatch(rank, state_.streams[rank.first_stream + index], index);
  }
  if (rank.is_finished() && !rank.finish) rank.finish = state_.now;
}

void StreamScheduler::dispatch(RankState& rank, StreamState& stream, int index) {
  const TaskQueues::QueueEntry* next = rank.queues.next(index);
  for (; next != nullptr && next->task->is_passive; next = rank.queues.next(index))
    collectives().post_passive_receive({rank.id, rank.queues.take(index)});
  if (next == nullptr || stream.status > StreamStatus::awaiting_launch) return;
  if (next->task->has_sequence_number) return start_together({rank.id, *next});

  const Duration launched = rank.queues.launch_start(index) + next->task->launched_after;
  rank.min_slack = std::min(rank.min_slack, state_.now - launched);
  if (launched <= state_.now) return start_task(rank, stream, index);
  rank.host.note_wait();
  rank.set_status(stream, StreamStatus::awaiting_launch);
  state_.events.schedule(stream.id, launched);
}

[[gnu::noinline]] void StreamScheduler::start_together(const PostedCall& posted) {
  for (const PostedCall& member : collectives().pop_if_all_ready(posted)) {
    RankState& rank = state_.ranks[member.rank];
    const int index = member.ticket.task->stream;
    start_task(rank, state_.streams[rank.first_stream + index], index);
  }
}

void StreamScheduler::start_task(RankState& rank, StreamState& stream, int index) {
  const Duration now = state_.now;
  if (stream.status == StreamStatus::awaiting_launch) state_.events.cancel(stream.id);
  if (state_.records_tasks) {
    stream.started = stream.matched = now;
    stream.launched =
        rank.queues.launch_start(index) + rank.queues.next(index)->task->launched_after;
  }
  stream.ticket = rank.queues.take(index);
  const CompiledTask& task = *stream.ticket.task;
  if (task.acquires) rank.account.memory().allocate(task.acquired);
  if (task.call != nullptr) return collectives().arrive(rank, stream);
  if (task.role != Stream::Role::device) {
    rank.set_status(stream, task.role == Stream::Role::host ? StreamStatus::running_on_host
                                                            : StreamStatus::copying);
    return state_.events.schedule(stream.id, now + task.duration);
  }
  rank.set_status(stream, StreamStatus::computing);
  stream.progress = Progress(now, task.duration_at(rank.hardware.slowness));
  state_.events.schedule(stream.id, stream.progress.set_speed(now, rank.compute_speed));
}

void StreamScheduler::fire(StreamState& stream) {
  if (stream.status == StreamStatus::awaiting_launch) {
    RankState& rank = state_.ranks[stream.rank];
    rank.queues.touch(stream.id - rank.first_stream);
    return state_.wake(rank);
  }
  if (stream.status <= StreamStatus::copying) return finish_task(stream);
  for (int id = collectives().advance(stream); id != no_stream;) {
    // The link is read first, because the stream may go straight on to its next rendezvous.
    StreamState& waiter = state_.streams[id];
    id = waiter.next_waiter;
    finish_task(waiter);
  }
}

void StreamScheduler::finish_task(StreamState& stream) {
  RankState& rank = state_.charged(stream.rank);
  const CompiledTask& task = *stream.ticket.task;
  if (stream.status == StreamStatus::transferring)
    state_.count_transfer(rank, state_.transfer_kind(stream), -1);
  if (state_.records_tasks) record_task(stream);
  rank.set_status(stream, StreamStatus::idle);
  if (task.releases) rank.account.memory().release(task.released);
  if (task.synchronises_host) {
    rank.host.set_clock(rank.host.clock() + rank.queues.resume_host(stream.ticket, state_.now));
    if (!rank.slack_before_sync) rank.slack_before_sync = rank.min_slack;
  }
  rank.queues.finish(stream.ticket);
  // In the usual case the host is still blocked and only this stream can advance, in order. Its
  // next task then starts at once, without waking the rank.
  const bool is_host_blocked =
      (task.stream == main_stream && task.next_in_order != nullptr) || rank.fast_forward.is_active;
  if (!is_host_blocked || !task.is_in_order || !task.successors.empty() || rank.is_woken)
    return state_.wake(rank);
  if (state_.runs_serial_tasks && task.stream == main_stream) run_serial_tasks(state_);
  rank.queues.take_touched();
  dispatch(rank, stream, task.stream);
}

void StreamScheduler::finish_receives() {
  // Finishing one may complete the next, so the list can grow.
  for (int next = 0; next < length(state_.completed_receives); ++next)
    finish_task(state_.streams[state_.completed_receives[next]]);
  state_.completed_receives.clear();
  for (const PostedCall& receive : state_.completed_passive_receives) {
    state_.ranks[receive.rank].queues.finish(receive.ticket);
    state_.wake(state_.ranks[receive.rank]);
  }
  state_.completed_passive_receives.clear();
}

void StreamScheduler::update_kernel_speeds() {
  for (const int id : state_.overlap_changed) {
    RankState& rank = state_.ranks[id];
    const Fraction speed = state_.kernel_speed(rank);
    if (std::exchange(rank.compute_speed, speed) == speed) continue;
    int computing = rank.busy[TimeCategory::compute];
    for (auto stream = state_.streams.begin() + rank.first_stream; computing > 0; ++stream) {
      if (stream->status != StreamStatus::computing) continue;
      state_.events.schedule(stream->id, stream->progress.set_speed(state_.now, speed));
      --computing;
    }
  }
  state_.overlap_changed.clear();
}

[[gnu::noinline]] void StreamScheduler::record_task(const StreamState& stream) {
  const Task& task = *stream.ticket.task->task;
  const TaskQueues::Frame& frame = state_.ranks[stream.rank].queues.frame(stream.ticket);
  state_.timelines[stream.rank].tasks.push_back(
      {&task, frame.call->micro_batch_of(task, frame.step), frame.call->position_of(task),
       stream.started, stream.matched, state_.now, stream.launched});
}

}  // namespace stepcast
