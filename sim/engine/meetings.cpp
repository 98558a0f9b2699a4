// The part of the event loop where the members of a group wait for each other.

#include <algorithm>

#include "sim/engine/diagnosis.h"
#include "sim/engine/event_loop.h"

namespace stepcast {

void EventLoop::answer_roll_call(const PostedCall& posted) {
  const Communication& call = *posted.ticket.task->call;
  const int group = group_of(posted.rank, call);
  if (!folded.groups[group].spans_stages) ++ranks[posted.rank].own_roll_calls;
  std::vector<PostedCall>& present = groups[group].roll_calls[call.turn];
  present.push_back(posted);
  if (present.size() < folded.groups[group].classes.size()) return;
  for (const PostedCall& member : present) {
    ranks[member.rank].queues.admit(member.ticket);
    wake(member.rank);
  }
}

void EventLoop::start_together(const PostedCall& posted) {
  const Communication& call = *posted.ticket.task->call;
  const int group = group_of(posted.rank, call);
  const auto roll_call = groups[group].roll_calls.find(call.turn);
  const auto is_next = [&](const PostedCall& member) {
    const int stream = member.ticket.task->stream;
    return lanes[member.rank * streams_ + stream].state == LaneState::idle &&
           *ranks[member.rank].queues.next(stream) == member.ticket;
  };
  if (!std::ranges::all_of(roll_call->second, is_next)) return;
  for (const PostedCall& member : roll_call->second) {
    booked(member.rank).own_roll_calls -= folded.groups[group].spans_stages ? 0 : 1;
    start_task(member.rank, member.ticket.task->stream);
  }
  groups[group].roll_calls.erase(roll_call);
}

Meeting& EventLoop::join_meeting(int rank, const CompiledTask& task) {
  const Communication& call = *task.call;
  const std::int64_t number = ranks[rank].calls_made[call.slot]++;
  GroupState& state = groups[group_of(rank, call)];
  if (number == state.first_number + length(state.meetings))
    state.meetings.emplace_back(task.task, rank);

  Meeting& meeting = state.meeting(number);
  const auto& agreed = std::get<Communication>(meeting.task->work);
  if (call.kind != agreed.kind || call.bytes != agreed.bytes)
    report_mismatch(*this, meeting, rank, *task.task);
  ++meeting.arrived;
  return meeting;
}

void EventLoop::post_receive(const PostedCall& receive) {
  Meeting& meeting = join_meeting(receive.rank, *receive.ticket.task);
  if (meeting.delivered) return received_.push_back(receive);
  meeting.passive = receive;
  if (meeting.started) ++ranks[receive.rank].incoming;
}

void EventLoop::arrive(int lane, const CompiledTask& task) {
  const Communication& call = *task.call;
  Lane& own = lanes[lane];
  own.group = group_of(own.rank, call);
  const FoldedGroup& group = folded.groups[own.group];
  if (length(group.classes) == 1) {
    own.meeting = Lane::alone;
    begin_transfer(lane);
    return network_.start(lane, group.itinerary_of(call), now_);
  }

  own.meeting = ranks[own.rank].calls_made[call.slot];
  Meeting& meeting = join_meeting(own.rank, task);
  if (meeting.delivered) {
    ranks[own.rank].lane_states.move(own, LaneState::copying);
    groups[own.group].drop_past_meetings(length(group.classes));
    return late_receives_.push_back(lane);
  }
  own.next_at_meeting = std::exchange(meeting.first_lane, lane);
  if (meeting.started) {  // The receive of an eager send.
    begin_transfer(lane);
  } else if (meeting.arrived == length(group.classes) || (call.eager && !call.receives)) {
    meeting.started = true;
    if (meeting.passive) ++booked(meeting.passive->rank).incoming;
    for (int each = lane; each != no_lane; each = lanes[each].next_at_meeting) begin_transfer(each);
    network_.start(lane, group.itinerary_of(call), now_);
  } else {
    ranks[own.rank].lane_states.move(
        own, group.spans_stages ? LaneState::awaiting_other_stage : LaneState::awaiting_own_stage);
  }
}

void EventLoop::begin_transfer(int lane) {
  Lane& own = lanes[lane];
  booked(own.rank).lane_states.move(own, LaneState::transferring);
  own.matched = now_;
  count_transfer(own.rank, 1);
}

void EventLoop::deliver(int lane) {
  if (lanes[lane].meeting == Lane::alone) return finish_task(lane);
  const int group = lanes[lane].group;
  Meeting& meeting = groups[group].meeting(lanes[lane].meeting);
  meeting.delivered = true;
  if (meeting.passive) {
    --booked(meeting.passive->rank).incoming;
    received_.push_back(*meeting.passive);
  }
  int next = std::exchange(meeting.first_lane, no_lane);
  groups[group].drop_past_meetings(length(folded.groups[group].classes));
  // A lane may go straight on to its next meeting.
  while (next != no_lane) finish_task(std::exchange(next, lanes[next].next_at_meeting));
}

}  // namespace stepcast
