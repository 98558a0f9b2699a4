#include "sim/engine/collective_scheduler.h"

#include <algorithm>

#include "sim/engine/deadlock.h"

namespace stepcast {

[[gnu::noinline]] void CollectiveScheduler::mark_ready(const PostedCall& posted) {
  const Communication& call = *posted.ticket.task->call;
  RankState& rank = state_.ranks[posted.rank];
  const int group = rank.group_of(call);
  if (!state_.folded.groups[group].spans_stages) ++rank.busy[TimeCategory::communication];
  std::vector<PostedCall>& ready = state_.groups[group].ready[call.sequence_number];
  ready.push_back(posted);
  if (length(ready) < state_.groups[group].rendezvous.members()) return;
  for (const PostedCall& member : ready) {
    state_.ranks[member.rank].queues.admit(member.ticket);
    state_.wake(state_.ranks[member.rank]);
  }
}

std::vector<PostedCall> CollectiveScheduler::pop_if_all_ready(const PostedCall& posted) {
  const Communication& call = *posted.ticket.task->call;
  const int group = state_.ranks[posted.rank].group_of(call);
  const auto ready = state_.groups[group].ready.find(call.sequence_number);
  const auto is_next = [&](const PostedCall& member) {
    const RankState& rank = state_.ranks[member.rank];
    const int stream = member.ticket.task->stream;
    return state_.streams[rank.first_stream + stream].status == StreamStatus::idle &&
           *rank.queues.next(stream) == member.ticket;
  };
  if (!std::ranges::all_of(ready->second, is_next)) return {};
  for (const PostedCall& member : ready->second) {
    RankState& rank = state_.charged(member.rank);
    if (!state_.folded.groups[group].spans_stages) --rank.busy[TimeCategory::communication];
  }
  return std::move(state_.groups[group].ready.extract(ready).mapped());
}

Rendezvous& CollectiveScheduler::join(RankState& rank, const CompiledTask& task) {
  const Communication& call = *task.call;
  Rendezvous& rendezvous = state_.groups[rank.group_of(call)].rendezvous.join(
      rank.calls_made[call.slot]++, *task.task, rank.id);
  if (!rendezvous.matches(*task.task)) report_mismatch(state_, rendezvous, rank.id, *task.task);
  return rendezvous;
}

bool CollectiveScheduler::start_at_once(RankState& rank, const CompiledTask& task) {
  if (rank.queues.unfinished(task.stream) > 0 ||
      rank.host.clock() + task.launched_after > state_.now)
    return false;
  if (task.call->receives && !task.releases && take_delivered(rank, task)) return true;
  StreamState& stream = state_.streams[rank.first_stream + task.stream];
  stream.ticket = rank.queues.take_at_once(task);
  if (task.acquires) rank.account.memory().allocate(task.acquired);
  arrive(rank, stream);
  return true;
}

bool CollectiveScheduler::take_delivered(RankState& rank, const CompiledTask& task) {
  RendezvousQueue& queue = state_.groups[rank.group_of(*task.call)].rendezvous;
  const std::int64_t number = rank.calls_made[task.call->slot];
  if (number == queue.next_number() || !queue[number].delivered) return false;
  join(rank, task);
  queue.drop_completed();
  rank.account.memory().allocate(task.acquired);
  return true;
}

[[gnu::noinline]] void CollectiveScheduler::post_passive_receive(const PostedCall& receive) {
  RankState& rank = state_.ranks[receive.rank];
  Rendezvous& rendezvous = join(rank, *receive.ticket.task);
  if (rendezvous.delivered) return state_.completed_passive_receives.push_back(receive);
  rendezvous.passive_receive = receive;
  if (rendezvous.started) ++rank.busy[TimeCategory::communication];
}

void CollectiveScheduler::arrive(RankState& rank, StreamState& stream) {
  const Communication& call = *stream.ticket.task->call;
  stream.group = rank.group_of(call);
  const FoldedGroup& group = state_.folded.groups[stream.group];
  RendezvousQueue& queue = state_.groups[stream.group].rendezvous;
  if (queue.members() == 1) {
    stream.rendezvous = StreamState::no_rendezvous;
    stream.next_waiter = no_stream;
    begin_transfer(rank, stream);
    return state_.network.start(stream.id, group.collective_of(call), state_.now);
  }

  stream.rendezvous = rank.calls_made[call.slot];
  Rendezvous& rendezvous = join(rank, *stream.ticket.task);
  if (rendezvous.delivered) {
    rank.set_status(stream, StreamStatus::copying);
    queue.drop_completed();
    return state_.completed_receives.push_back(stream.id);
  }
  stream.next_waiter = std::exchange(rendezvous.first_waiter, stream.id);
  if (rendezvous.started) {  // The receive of an eager send.
    begin_transfer(rank, stream);
  } else if (rendezvous.arrived == queue.members() || (call.eager && !call.receives)) {
    rendezvous.started = true;
    if (rendezvous.passive_receive)
      ++state_.charged(rendezvous.passive_receive->rank).busy[TimeCategory::communication];
    for (int id = stream.id; id != no_stream; id = state_.streams[id].next_waiter)
      begin_transfer(state_.charged(state_.streams[id].rank), state_.streams[id]);
    state_.network.start(stream.id, group.collective_of(call), state_.now);
  } else {
    rank.set_status(stream, group.spans_stages ? StreamStatus::awaiting_other_stage
                                               : StreamStatus::awaiting_own_stage);
  }
}

void CollectiveScheduler::begin_transfer(RankState& rank, StreamState& stream) {
  rank.set_status(stream, StreamStatus::transferring);
  stream.matched = state_.now;
  state_.count_transfer(rank, state_.transfer_kind(stream), 1);
}

int CollectiveScheduler::advance(const StreamState& stream) {
  if (!state_.network.advance(stream.id, state_.now)) return no_stream;
  if (stream.rendezvous == StreamState::no_rendezvous) return stream.id;
  RendezvousQueue& queue = state_.groups[stream.group].rendezvous;
  Rendezvous& rendezvous = queue[stream.rendezvous];
  rendezvous.delivered = true;
  if (rendezvous.passive_receive) {
    --state_.charged(rendezvous.passive_receive->rank).busy[TimeCategory::communication];
    state_.completed_passive_receives.push_back(*rendezvous.passive_receive);
  }
  const int first = std::exchange(rendezvous.first_waiter, no_stream);
  queue.drop_completed();
  return first;
}

}  // namespace stepcast
