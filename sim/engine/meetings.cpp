// The part of the event loop where the members of a group wait for each other.

#include <algorithm>

#include "sim/engine/diagnosis.h"
#include "sim/engine/event_loop.h"

namespace stepcast {

[[gnu::noinline]] void EventLoop::answer_roll_call(const PostedCall& posted) {
  const Communication& call = *posted.ticket.task->call;
  const int group = posted.rank->group_of(call);
  if (!folded.groups[group].spans_stages) posted.rank->activities.add(Doing::communicating, 1);
  std::vector<PostedCall>& present = groups[group].roll_calls[call.turn];
  present.push_back(posted);
  if (length(present) < groups[group].members) return;
  for (const PostedCall& member : present) {
    member.rank->queues.admit(member.ticket);
    wake(*member.rank);
  }
}

[[gnu::noinline]] void EventLoop::start_together(const PostedCall& posted) {
  const Communication& call = *posted.ticket.task->call;
  const int group = posted.rank->group_of(call);
  const auto roll_call = groups[group].roll_calls.find(call.turn);
  const auto is_next = [&](const PostedCall& member) {
    const int stream = member.ticket.task->stream;
    return member.rank->lanes[stream].state == LaneState::idle &&
           *member.rank->queues.next(stream) == member.ticket;
  };
  if (!std::ranges::all_of(roll_call->second, is_next)) return;
  for (const PostedCall& member : roll_call->second) {
    booked(*member.rank)
        .activities.add(Doing::communicating, folded.groups[group].spans_stages ? 0 : -1);
    start_task(*member.rank, member.ticket.task->stream);
  }
  groups[group].roll_calls.erase(roll_call);
}

Meeting& EventLoop::join_meeting(RankState& rank, const CompiledTask& task) {
  const Communication& call = *task.call;
  const std::int64_t number = rank.calls_made[call.slot]++;
  GroupState& state = groups[rank.group_of(call)];
  if (number == state.first_number + length(state.meetings))
    state.meetings.emplace_back(task.task, rank.number);

  Meeting& meeting = state.meeting(number);
  if (meeting.task != task.task) {
    const auto& agreed = std::get<Communication>(meeting.task->work);
    if (call.kind != agreed.kind || call.bytes != agreed.bytes)
      report_mismatch(*this, meeting, rank.number, *task.task);
  }
  ++meeting.arrived;
  return meeting;
}

[[gnu::noinline]] void EventLoop::post_receive(const PostedCall& receive) {
  Meeting& meeting = join_meeting(*receive.rank, *receive.ticket.task);
  if (meeting.delivered) return received_.push_back(receive);
  meeting.passive = receive;
  if (meeting.started) receive.rank->activities.add(Doing::communicating, 1);
}

void EventLoop::arrive(Lane& lane) {
  const Communication& call = *lane.ticket.task->call;
  lane.group = lane.rank->group_of(call);
  const FoldedGroup& group = folded.groups[lane.group];
  GroupState& state = groups[lane.group];
  if (state.members == 1) {
    lane.meeting = Lane::alone;
    begin_transfer(lane);
    return network_.start(lane.number, group.itinerary_of(call), now_);
  }

  lane.meeting = lane.rank->calls_made[call.slot];
  Meeting& meeting = join_meeting(*lane.rank, *lane.ticket.task);
  if (meeting.delivered) {
    lane.move_to(LaneState::copying);
    state.drop_past_meetings();
    return late_receives_.push_back(&lane);
  }
  lane.next_at_meeting = std::exchange(meeting.first_lane, &lane);
  if (meeting.started) {  // The receive of an eager send.
    begin_transfer(lane);
  } else if (meeting.arrived == state.members || (call.eager && !call.receives)) {
    meeting.started = true;
    if (meeting.passive) booked(*meeting.passive->rank).activities.add(Doing::communicating, 1);
    for (Lane* each = &lane; each != nullptr; each = each->next_at_meeting) begin_transfer(*each);
    network_.start(lane.number, group.itinerary_of(call), now_);
  } else {
    lane.move_to(group.spans_stages ? LaneState::awaiting_other_stage
                                    : LaneState::awaiting_own_stage);
  }
}

void EventLoop::begin_transfer(Lane& lane) {
  RankState& rank = booked(*lane.rank);
  lane.move_to(LaneState::transferring);
  lane.matched = now_;
  count_transfer(rank, 1);
}

void EventLoop::deliver(Lane& lane) {
  if (lane.meeting == Lane::alone) return finish_task(lane);
  GroupState& group = groups[lane.group];
  Meeting& meeting = group.meeting(lane.meeting);
  meeting.delivered = true;
  if (meeting.passive) {
    booked(*meeting.passive->rank).activities.add(Doing::communicating, -1);
    received_.push_back(*meeting.passive);
  }
  Lane* next = std::exchange(meeting.first_lane, nullptr);
  group.drop_past_meetings();
  // A lane may go straight on to its next meeting.
  while (next != nullptr) finish_task(*std::exchange(next, next->next_at_meeting));
}

}  // namespace stepcast
