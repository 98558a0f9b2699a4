#include "sim/engine/event_loop.h"

#include <algorithm>
#include <bit>
#include <tuple>

#include "core/activity.h"
#include "sim/engine/diagnosis.h"

namespace stepcast {

EventLoop::EventLoop(const EngineState& subject, const Runtime& runtime,
                     const EngineOptions& options, const std::vector<Stretches::Hardware>& hardware)
    : EngineState(subject),
      runtime_(runtime),
      overlapped_speed_(to_fraction(1 - runtime.overlap_slowdown)),
      first_replay_timer_(length(hardware) * length(program.streams)),
      agenda_(first_replay_timer_ + length(hardware)),
      network_(agenda_, length(folding.link_class_sizes()), first_replay_timer_, options.links),
      timelines_(options.timeline ? hardware.size() : 0) {
  const std::size_t streams = program.streams.size();
  ranks.reserve(hardware.size());
  lanes.resize(hardware.size() * streams);
  for (int rank = 0; rank < length(hardware); ++rank) {
    ranks.push_back({.number = rank,
                     .lanes = std::span(lanes).subspan(rank * streams, streams),
                     .hardware = hardware[rank],
                     .queues = TaskQueues(program.streams)});
  }
  for (int lane = 0; lane < length(lanes); ++lane)
    lanes[lane] = {.number = lane, .rank = &ranks[lane / streams]};
  groups.reserve(folded.groups.size());
  for (const FoldedGroup& group : folded.groups) groups.push_back({length(group.classes)});
  if (options.reuse && !options.timeline && !options.links && streams <= stream_set_size)
    stretches_.emplace(program, folded, length(ranks));
}

Outcome EventLoop::run() && {
  for (RankState& rank : ranks) {
    const StageProgram& stage =
        program.stages[program.stage_of(folding.rank_classes()[rank.number].first)];
    rank.steps = rank.steps_to_begin = stage.steps;
    rank.ledger =
        Ledger(stage.resident, timelines_.empty() ? nullptr : &timelines_[rank.number].memory);
    rank.calls_made.resize(stage.communicators.size());
    wake(rank);
  }
  // The first rank stands for all, and is looked at too seldom to cost anything.
  const RankState& first = ranks.front();
  const std::int64_t passes = std::ssize(first.steps);
  Activity activity("passes simulated", passes * program.repeats);
  unsigned instants = 0;
  for (Duration next; next != Agenda::never; next = agenda_.next_time()) {
    now_ = next;
    run_instant();
    if (++instants % 256 == 0)
      activity.count(passes * (first.repeats_done + 1) - std::ssize(first.steps_to_begin) - 1);
  }
  check_finished(*this);

  Outcome outcome{.step_time = now_, .events = events_ + (understudy_ ? understudy_->events_ : 0)};
  for (RankState& rank : ranks) {
    const Ledger& ledger = booked(rank).ledger;
    outcome.classes.push_back({ledger.times(), ledger.peak(), rank.finish.value_or(now_)});
  }
  if (network_.meter()) outcome.links = network_.meter()->uses();
  if (program.repeats > 1) keep_last_repeat(outcome);
  outcome.timelines = std::move(timelines_);
  for (RankTimeline& timeline : outcome.timelines) {
    std::ranges::stable_sort(timeline.tasks, {}, [](const RankTimeline::TaskSpan& span) {
      return std::tuple(span.end, span.start, span.task->stream);
    });
  }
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

// Calls would be a third of the work here, so all is inlined but what is marked as rare or large.
[[gnu::flatten]] void EventLoop::run_instant() {
  // Tasks that take no time ring at once, so an instant may need several rounds.
  while (true) {
    for (int timer = agenda_.pop(now_); timer != Agenda::no_timer; timer = agenda_.pop(now_))
      ring(timer);
    if (woken_.empty() && received_.empty() && late_receives_.empty()) break;
    for (int next = 0; next < length(late_receives_); ++next) finish_task(*late_receives_[next]);
    late_receives_.clear();
    for (const PostedCall& receive : received_) {
      receive.rank->queues.finish(receive.ticket);
      wake(*receive.rank);
    }
    received_.clear();
    // A roll call wakes more ranks, and has to be complete before any stream chooses.
    for (int next = 0; next < length(woken_); ++next) proceed(*woken_[next]);
    for (RankState* rank : woken_) dispatch(*rank);
    woken_.clear();
  }
  network_.settle(now_);
  for (RankState* rank : overlap_changed_) settle_speed(*rank);
  overlap_changed_.clear();
  for (RankState* rank : watched_) settle_replay(*rank);
  watched_.clear();
}

void EventLoop::ring(int timer) {
  ++events_;
  if (timer >= first_replay_timer_) return end_replay(ranks[timer - first_replay_timer_]);
  Lane& lane = lanes[timer];
  if (lane.state == LaneState::awaiting_launch) {
    lane.rank->queues.touch(timer - lane.rank->lanes.front().number);
    wake(*lane.rank);
  } else if (lane.state <= LaneState::copying) {
    finish_task(lane);
  } else if (network_.advance(timer, now_)) {
    deliver(lane);
  }
}

void EventLoop::settle_speed(RankState& rank) {
  const Fraction speed = rank.transfers > 0 ? overlapped_speed_ : whole_share;
  if (std::exchange(rank.compute_speed, speed) == speed) return;
  int computing = rank.activities.count(Doing::computing);
  for (auto lane = rank.lanes.begin(); computing > 0; ++lane) {
    if (lane->state != LaneState::computing) continue;
    agenda_.set(lane->number, lane->work.set_speed(now_, speed));
    --computing;
  }
}

Doing EventLoop::doing(const RankState& rank) const {
  if (rank.activities.count(Doing::computing) > 0) return Doing::computing;
  // What holds up the main stream holds up the rank. Other streams count when it waits for them.
  const LaneState main = rank.lanes[main_stream].state;
  if (main != LaneState::idle) return doing_of(main);
  if (const Doing others = rank.activities.foremost(); others != Doing::nothing) return others;
  // It has finished. Without a pipeline, that is because others have more to send.
  return length(program.stages) > 1 ? Doing::waiting_for_stage : Doing::communicating;
}

void EventLoop::proceed(RankState& rank) {
  booked(rank);
  while (!rank.replay.is_on && rank.queues.unfinished(main_stream) == 0 &&
         (rank.calls.empty() ? turn_to_next_step(rank) : open_next_block(rank))) {
  }
  for (const TaskQueues::Ticket& ticket : rank.queues.held()) answer_roll_call({&rank, ticket});
  rank.queues.held().clear();
}

bool EventLoop::turn_to_next_step(RankState& rank) {
  if (const Step* ended = std::exchange(rank.step, nullptr)) {
    if (rank.step_synchronises_host) rank.host_time = std::max(rank.host_time, now_);
    if (!timelines_.empty())
      timelines_[rank.number].steps.push_back({*ended, rank.step_started, now_});
    if (rank.steps_to_begin.empty()) {
      rank.until_last_repeat = std::exchange(rank.until_end, rank.ledger.times());
      if (++rank.repeats_done < program.repeats) rank.steps_to_begin = rank.steps;
    }
  }
  if (rank.steps_to_begin.empty()) return false;

  rank.step = &rank.steps_to_begin.front();
  rank.steps_to_begin = rank.steps_to_begin.subspan(1);
  if (rank.step == rank.steps.data()) rank.host_time += runtime_.step_overhead;
  rank.step_started = now_;
  const Routine& routine = program.routines[rank.step->routine];
  rank.calls = routine.calls;
  rank.step_synchronises_host = routine.synchronises_host;
  rank.host_time += runtime_.pass_overhead * routine.passes;
  return true;
}

bool EventLoop::open_next_block(RankState& rank) {
  const Call& call = rank.calls.front();
  const CompiledBlock& block = rank.hardware.blocks[call.block];
  for (const Wait& wait : block.waits) {
    if (rank.queues.unfinished(wait.stream) > wait.leave) return false;
  }
  if (!block.tasks.empty()) {
    if (stretches_ && begin_replay(rank)) return true;
    rank.queues.open(block, rank.step, call, rank.host_time);
    rank.host_time += block.tasks.back().launched_after;
  }
  rank.calls = rank.calls.subspan(1);
  return true;
}

void EventLoop::dispatch(RankState& rank) {
  rank.needs_attention = false;
  for (StreamSet left = rank.queues.take_touched(); left != 0; left &= left - 1) {
    for (int stream = std::countr_zero(left); stream < length(rank.lanes);
         stream += stream_set_size)
      dispatch(rank, stream);
  }
  if (rank.finished() && !rank.finish) rank.finish = now_;
}

void EventLoop::dispatch(RankState& rank, int stream) {
  Lane& lane = rank.lanes[stream];
  const TaskQueues::Ticket* next = rank.queues.next(stream);
  for (; next != nullptr && next->task->is_passive; next = rank.queues.next(stream))
    post_receive({&rank, rank.queues.take(stream)});
  if (next == nullptr || lane.state > LaneState::awaiting_launch) return;
  if (next->task->has_turn) return start_together({&rank, *next});

  const Duration launched = rank.queues.launch_start(stream) + next->task->launched_after;
  least_slack_ = std::min(least_slack_, now_ - launched);
  if (launched <= now_) return start_task(rank, stream);
  lane.move_to(LaneState::awaiting_launch);
  agenda_.set(lane.number, launched);
}

void EventLoop::start_task(RankState& rank, int stream) {
  Lane& lane = rank.lanes[stream];
  if (lane.state == LaneState::awaiting_launch) agenda_.cancel(lane.number);
  lane.ticket = rank.queues.take(stream);
  if (!timelines_.empty()) lane.started = lane.matched = now_;
  const CompiledTask& task = *lane.ticket.task;
  if (task.acquires) rank.ledger.acquire(task.acquired);
  if (task.call != nullptr) return arrive(lane);
  if (task.role != Stream::Role::device) {
    lane.move_to(task.role == Stream::Role::host ? LaneState::hosting : LaneState::copying);
    return agenda_.set(lane.number, now_ + task.duration);
  }
  lane.move_to(LaneState::computing);
  const double slowness = rank.hardware.slowness;
  lane.work = Work(now_, slowness == 1 ? task.duration : task.duration.scaled(slowness));
  agenda_.set(lane.number, lane.work.set_speed(now_, rank.compute_speed));
}

void EventLoop::finish_task(Lane& lane) {
  RankState& rank = booked(*lane.rank);
  const CompiledTask& task = *lane.ticket.task;
  if (lane.state == LaneState::transferring) count_transfer(rank, -1);
  if (!timelines_.empty()) record_task(lane);
  lane.move_to(LaneState::idle);
  if (task.releases) rank.ledger.release(task.released);
  rank.queues.finish(lane.ticket);
  // Mostly the host can't go on yet, and only this stream can, with no choice to wait for.
  const bool host_waits =
      (task.stream == main_stream && task.next_in_order != nullptr) || rank.replay.is_on;
  if (!host_waits || !task.is_in_order || !task.successors.empty() || rank.needs_attention)
    return wake(rank);
  rank.queues.take_touched();
  dispatch(rank, task.stream);
}

[[gnu::noinline]] void EventLoop::record_task(const Lane& lane) {
  const Task& task = *lane.ticket.task->task;
  const TaskQueues::Frame& frame = lane.rank->queues.frame(lane.ticket);
  timelines_[lane.rank->number].tasks.push_back({&task, frame.step->micro_batch_of(task),
                                                 frame.call->position_of(task), lane.started,
                                                 lane.matched, now_});
}

void EventLoop::count_transfer(RankState& rank, int change) {
  rank.transfers += change;
  // A running kernel's speed changes only once an instant, because each change rounds.
  if (rank.activities.count(Doing::computing) > 0) return overlap_changed_.push_back(&rank);
  rank.compute_speed = rank.transfers > 0 ? overlapped_speed_ : whole_share;
}

}  // namespace stepcast
