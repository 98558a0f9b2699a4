#include "sim/engine/event_loop.h"

#include <algorithm>
#include <bit>

#include "sim/engine/diagnosis.h"

namespace stepcast {

EventLoop::EventLoop(const EngineState& subject, const Runtime& runtime,
                     const EngineOptions& options, const std::vector<Stretches::Hardware>& hardware)
    : EngineState(subject),
      runtime_(runtime),
      overlapped_speed_(to_fraction(1 - runtime.overlap_slowdown)),
      streams_(length(program.streams)),
      agenda_(length(hardware) * (streams_ + 1)),
      network_(agenda_, length(folding.link_class_sizes()), length(hardware) * streams_,
               options.links),
      timelines_(options.timeline ? hardware.size() : 0) {
  ranks.reserve(hardware.size());
  lanes.reserve(checked_multiply(length(hardware), streams_));
  for (int rank = 0; rank < length(hardware); ++rank) {
    ranks.push_back({.hardware = hardware[rank], .queues = TaskQueues(program.streams)});
    lanes.resize(lanes.size() + streams_, {.rank = rank});
  }
  if (options.reuse && !options.timeline && !options.links && streams_ <= stream_set_size)
    stretches_.emplace(program, folded, length(ranks));
}

Outcome EventLoop::run() && {
  groups.resize(folded.groups.size());
  for (int rank = 0; rank < length(ranks); ++rank) {
    const StageProgram& stage =
        program.stages[program.stage_of(folding.rank_classes()[rank].first)];
    RankState& state = ranks[rank];
    state.steps = stage.steps;
    state.ledger = Ledger(stage.resident, timelines_.empty() ? nullptr : &timelines_[rank].memory);
    state.calls_made.resize(stage.communicators.size());
    wake(rank);
  }
  for (Duration next; next != Agenda::never; next = agenda_.next_time()) {
    now_ = next;
    run_instant();
  }
  check_finished(*this);

  Outcome outcome{.step_time = now_, .events = events_ + (understudy_ ? understudy_->events_ : 0)};
  for (int rank = 0; rank < length(ranks); ++rank) {
    const RankState& state = booked(rank);
    outcome.classes.push_back(
        {state.ledger.times(), state.ledger.peak(), state.finish.value_or(now_)});
  }
  if (network_.meter()) outcome.links = network_.meter()->uses();
  if (program.repeats > 1) keep_last_repeat(outcome);
  outcome.timelines = std::move(timelines_);
  return outcome;
}

/// The period is the longest that any rank took for its last repeat.
void EventLoop::keep_last_repeat(Outcome& outcome) const {
  outcome.step_time = {};
  for (int rank = 0; rank < length(ranks); ++rank) {
    outcome.classes[rank].times = ranks[rank].until_end - ranks[rank].until_last_repeat;
    outcome.step_time = std::max(outcome.step_time, outcome.classes[rank].times.total());
  }
  for (RankOutcome& rank : outcome.classes)
    rank.times.bubble += outcome.step_time - rank.times.total();
  for (LinkUse& link : outcome.links)
    link = {link.bytes / program.repeats, link.congested.scaled(1.0 / program.repeats)};
}

void EventLoop::run_instant() {
  // Tasks that take no time ring at once, so an instant may need several rounds.
  while (true) {
    for (int timer = agenda_.pop(now_); timer != Agenda::no_timer; timer = agenda_.pop(now_))
      ring(timer);
    if (woken_.empty() && received_.empty() && late_receives_.empty()) break;
    for (int next = 0; next < length(late_receives_); ++next) finish_task(late_receives_[next]);
    late_receives_.clear();
    for (const PostedCall& receive : received_) {
      ranks[receive.rank].queues.finish(receive.ticket);
      wake(receive.rank);
    }
    received_.clear();
    // A roll call wakes more ranks, and has to be complete before any stream chooses.
    for (int next = 0; next < length(woken_); ++next) proceed(woken_[next]);
    for (const int rank : woken_) dispatch(rank);
    woken_.clear();
  }
  network_.settle(now_);
  for (const int rank : overlap_changed_) settle_speed(rank);
  overlap_changed_.clear();
  for (const int rank : watched_) settle_replay(rank);
  watched_.clear();
}

void EventLoop::ring(int timer) {
  ++events_;
  if (timer >= length(lanes)) return end_replay(timer - length(lanes));
  const Lane& lane = lanes[timer];
  if (lane.state == LaneState::awaiting_launch) {
    ranks[lane.rank].queues.touch(timer - lane.rank * streams_);
    wake(lane.rank);
  } else if (lane.state <= LaneState::copying) {
    finish_task(timer);
  } else if (network_.advance(timer, now_)) {
    deliver(timer);
  }
}

void EventLoop::settle_speed(int rank) {
  RankState& state = ranks[rank];
  const Fraction speed = state.transfers > 0 ? overlapped_speed_ : whole_share;
  if (std::exchange(state.compute_speed, speed) == speed) return;
  int computing = state.lane_states.count(LaneState::computing);
  for (int lane = rank * streams_; computing > 0; ++lane) {
    if (lanes[lane].state != LaneState::computing) continue;
    agenda_.set(lane, lanes[lane].work.set_speed(now_, speed));
    --computing;
  }
}

Ledger::Doing EventLoop::doing(int rank) const {
  using Doing = Ledger::Doing;
  const unsigned all = ranks[rank].activity();
  if ((all & bit_of(LaneState::computing)) != 0) return Doing::computing;
  // What holds up the main stream holds up the rank. Other streams count when it waits for them.
  constexpr unsigned traffic = bit_of(LaneState::transferring) |
                               bit_of(LaneState::awaiting_own_stage) | bit_of(LaneState::copying);
  const LaneState main = lanes[rank * streams_ + main_stream].state;
  const unsigned states = main == LaneState::idle ? all : bit_of(main);
  if ((states & bit_of(LaneState::awaiting_other_stage)) != 0) return Doing::waiting_for_stage;
  if ((states & traffic) != 0) return Doing::communicating;
  if (states != 0) return Doing::waiting_for_host;
  // It has finished. Without a pipeline, that is because others have more to send.
  return length(program.stages) > 1 ? Doing::waiting_for_stage : Doing::communicating;
}

void EventLoop::proceed(int rank) {
  RankState& state = booked(rank);
  while (!state.replay.is_on && state.queues.unfinished(main_stream) == 0 &&
         (state.calls.empty() ? turn_to_next_step(rank) : open_next_block(rank))) {
  }
  for (const TaskQueues::Ticket& ticket : state.queues.held()) answer_roll_call({rank, ticket});
  state.queues.held().clear();
}

bool EventLoop::turn_to_next_step(int rank) {
  RankState& state = ranks[rank];
  if (const Step* ended = std::exchange(state.step, nullptr)) {
    if (program.routines[ended->routine].synchronises_host)
      state.host_time = std::max(state.host_time, now_);
    if (!timelines_.empty()) timelines_[rank].steps.push_back({*ended, state.step_started, now_});
    if (state.steps_begun == length(state.steps)) {
      state.until_last_repeat = std::exchange(state.until_end, state.ledger.times());
      if (++state.repeats_done < program.repeats) state.steps_begun = 0;
    }
  }
  if (state.steps_begun == length(state.steps)) return false;

  if (state.steps_begun == 0) state.host_time += runtime_.step_overhead;
  state.step = &state.steps[state.steps_begun++];
  state.step_started = now_;
  const Routine& routine = program.routines[state.step->routine];
  state.calls = routine.calls;
  state.host_time += runtime_.pass_overhead * routine.passes;
  return true;
}

bool EventLoop::open_next_block(int rank) {
  RankState& state = ranks[rank];
  const Call& call = state.calls.front();
  for (const Wait& wait : program.blocks[call.block].waits) {
    if (state.queues.unfinished(wait.stream) > wait.leave) return false;
  }
  if (const CompiledBlock& block = state.hardware.blocks[call.block]; !block.tasks.empty()) {
    if (stretches_ && begin_replay(rank)) return true;
    state.queues.open(block, state.step, call, state.host_time);
    state.host_time += runtime_.launch_cost * length(block.tasks);
  }
  state.calls = state.calls.subspan(1);
  return true;
}

void EventLoop::dispatch(int rank) {
  RankState& state = ranks[rank];
  state.needs_attention = false;
  for (StreamSet left = state.queues.take_touched(); left != 0; left &= left - 1) {
    for (int stream = std::countr_zero(left); stream < streams_; stream += stream_set_size)
      dispatch(rank, stream);
  }
  if (state.finished() && !state.finish) state.finish = now_;
}

void EventLoop::dispatch(int rank, int stream) {
  RankState& state = ranks[rank];
  const int index = rank * streams_ + stream;
  Lane& lane = lanes[index];
  const TaskQueues::Ticket* next = state.queues.next(stream);
  for (; next != nullptr && next->task->is_passive; next = state.queues.next(stream))
    post_receive({rank, state.queues.take(stream)});
  if (next == nullptr || lane.state > LaneState::awaiting_launch) return;
  if (next->task->has_turn) return start_together({rank, *next});

  const Duration launched =
      state.queues.launch_start(stream) + runtime_.launch_cost * (next->task->place + 1);
  least_slack_ = std::min(least_slack_, now_ - launched);
  if (launched <= now_) return start_task(rank, stream);
  state.lane_states.move(lane, LaneState::awaiting_launch);
  agenda_.set(index, launched);
}

void EventLoop::start_task(int rank, int stream) {
  RankState& state = ranks[rank];
  const int index = rank * streams_ + stream;
  Lane& lane = lanes[index];
  if (lane.state == LaneState::awaiting_launch) agenda_.cancel(index);
  lane.ticket = state.queues.take(stream);
  lane.started = lane.matched = now_;
  const CompiledTask& task = *lane.ticket.task;
  if (task.acquires) state.ledger.acquire(task.task->acquires, task.acquired);
  if (task.call != nullptr) return arrive(index, task);
  if (task.role != Stream::Role::device) {
    state.lane_states.move(
        lane, task.role == Stream::Role::host ? LaneState::hosting : LaneState::copying);
    return agenda_.set(index, now_ + task.duration);
  }
  state.lane_states.move(lane, LaneState::computing);
  const double slowness = state.hardware.slowness;
  lane.work = Work(now_, slowness == 1 ? task.duration : task.duration.scaled(slowness));
  agenda_.set(index, lane.work.set_speed(now_, state.compute_speed));
}

void EventLoop::finish_task(int lane) {
  Lane& own = lanes[lane];
  RankState& state = booked(own.rank);
  const CompiledTask& task = *own.ticket.task;
  if (own.state == LaneState::transferring) count_transfer(own.rank, -1);
  if (!timelines_.empty()) {
    const TaskQueues::Frame& frame = state.queues.frame(own.ticket);
    timelines_[own.rank].tasks.push_back({task.task, frame.step->micro_batch_of(*task.task),
                                          frame.call->position_of(*task.task), own.started,
                                          own.matched, now_});
  }
  state.lane_states.move(own, LaneState::idle);
  if (task.releases) state.ledger.release(task.task->releases, task.released);
  state.queues.finish(own.ticket);
  // Mostly the host can't go on yet, and only this stream can, with no choice to wait for.
  const bool host_waits =
      state.replay.is_on || (task.stream == main_stream && task.next_in_order != nullptr);
  if (!host_waits || !task.is_in_order || !task.successors.empty() || state.needs_attention)
    return wake(own.rank);
  state.queues.take_touched();
  dispatch(own.rank, task.stream);
}

void EventLoop::count_transfer(int rank, int change) {
  RankState& state = ranks[rank];
  state.transfers += change;
  // A running kernel's speed changes only once an instant, because each change rounds.
  if (state.lane_states.count(LaneState::computing) > 0) return overlap_changed_.push_back(rank);
  state.compute_speed = state.transfers > 0 ? overlapped_speed_ : whole_share;
}

}  // namespace stepcast
