#include "sim/engine.h"

#include <algorithm>
#include <utility>

#include "sim/engine/diagnosis.h"
#include "sim/engine/network.h"

namespace stepcast {
namespace {

/// Each lane has a timer with its own number, and each rank one after those for its replays.
class Engine : EngineState {
 public:
  Engine(const EngineState& subject, const std::vector<Demand>& demands, const Device& device,
         const Runtime& runtime, const EngineOptions& options, const Unevenness& uneven)
      : EngineState(subject),
        demands_(demands),
        runtime_(runtime),
        overlapped_speed_(to_fraction(1 - runtime.overlap_slowdown)),
        reuse_(options.reuse && !options.timeline && !options.links),
        streams_(length(program.streams)),
        rank_count_(length(folding.rank_classes())),
        agenda_(rank_count_ * (streams_ + 1)),
        network_(agenda_, length(folding.link_class_sizes()), rank_count_ * streams_,
                 options.links),
        timelines_(options.timeline ? rank_count_ : 0) {
    for (const Device& each :
         uneven.stage_devices.empty() ? std::vector{device} : uneven.stage_devices) {
      std::vector<CompiledBlock>& compiled = blocks_.emplace_back();
      for (const Block& block : program.blocks) compiled.emplace_back(block, program.streams, each);
    }
    for (int rank = 0; rank < rank_count_; ++rank) {
      const Rank first = folding.rank_classes()[rank].first;
      const StageProgram& stage = program.stages[program.stage_of(first)];
      ranks.push_back(
          {.program = &stage,
           .queues = TaskQueues(program.streams),
           .ledger = Ledger(stage.resident, options.timeline ? &timelines_[rank].memory : nullptr),
           .calls_made = std::vector<std::int64_t>(stage.communicators.size()),
           .blocks = &blocks_[program.stage_of(first) % length(blocks_)],
           .slowness = uneven.slowness.empty() ? 1 : uneven.slowness[first]});
    }
    lanes.resize(checked_multiply(rank_count_, streams_));
    groups.resize(folded.groups.size());
  }

  Outcome run() && {
    for (int rank = 0; rank < rank_count_; ++rank) wake(rank);
    while (true) {
      // Tasks that take no time ring at once, so an instant may need several rounds.
      do {
        while (agenda_.next_time() == now_) ring(agenda_.pop());
        for (const PostedCall& receive : received_) finish_receive(receive);
        received_.clear();
        // A roll call wakes more ranks, and has to be complete before any stream chooses.
        for (int next = 0; next < length(woken_); ++next) proceed(woken_[next]);
        for (const int rank : woken_) dispatch(rank);
        woken_.clear();
      } while (agenda_.next_time() == now_ || !received_.empty());
      settle_speeds();
      const std::optional<Duration> next = agenda_.next_time();
      if (!next) break;
      now_ = *next;
    }
    check_finished(*this);

    Outcome outcome{.step_time = now_, .events = events_};
    for (int rank = 0; rank < rank_count_; ++rank) {
      outcome.classes.push_back(booked(rank).ledger.outcome());
      outcome.classes.back().finish = ranks[rank].finish.value_or(now_);
    }
    if (network_.meter()) outcome.links = network_.meter()->uses();
    if (program.repeats > 1) keep_last_repeat(outcome);
    outcome.timelines = std::move(timelines_);
    return outcome;
  }

 private:
  /// The period is the longest that any rank took for its last repeat.
  void keep_last_repeat(Outcome& outcome) const {
    outcome.step_time = {};
    for (int rank = 0; rank < rank_count_; ++rank) {
      outcome.classes[rank].times = ranks[rank].until_end - ranks[rank].until_last_repeat;
      outcome.step_time = std::max(outcome.step_time, outcome.classes[rank].times.total());
    }
    for (RankOutcome& rank : outcome.classes)
      rank.times.bubble += outcome.step_time - rank.times.total();
    for (LinkUse& link : outcome.links)
      link = {link.bytes / program.repeats, link.congested.scaled(1.0 / program.repeats)};
  }

  void ring(int timer) {
    ++events_;
    if (timer >= length(lanes)) {
      ranks[timer - length(lanes)].replaying = false;
      return wake(timer - length(lanes));
    }
    if (lanes[timer].state == LaneState::awaiting_launch) return wake(timer / streams_);
    if (lanes[timer].state <= LaneState::copying) return finish_task(timer);
    if (network_.advance(timer, now_)) deliver(lanes[timer].group, lanes[timer].meeting);
  }

  void wake(int rank) {
    if (!std::exchange(ranks[rank].needs_attention, true)) woken_.push_back(rank);
  }

  void settle_speeds() {
    network_.settle(now_);
    for (const int rank : overlap_changed_) {
      const Fraction speed = ranks[rank].transfers > 0 ? overlapped_speed_ : whole_share;
      if (std::exchange(ranks[rank].compute_speed, speed) == speed) continue;
      for (int lane = rank * streams_; lane < (rank + 1) * streams_; ++lane) {
        if (lanes[lane].state != LaneState::computing) continue;
        agenda_.set(lane, lanes[lane].work.set_speed(now_, speed));
      }
    }
    overlap_changed_.clear();
  }

  // Accounting

  /// The rank, with its time booked up to now. Call it before changing what the rank is doing.
  RankState& booked(int rank) {
    RankState& state = ranks[rank];
    if (state.ledger.booked_until() < now_) state.ledger.book(now_, doing(rank));
    return state;
  }

  [[nodiscard]] Ledger::Doing doing(int rank) const {
    using Doing = Ledger::Doing;
    const auto bit = [](LaneState state) { return 1U << static_cast<unsigned>(state); };
    unsigned all = ranks[rank].incoming > 0 ? bit(LaneState::transferring) : 0;
    if (ranks[rank].own_roll_calls > 0) all |= bit(LaneState::awaiting_own_stage);
    for (int stream = 0; stream < streams_; ++stream)
      all |= bit(lanes[rank * streams_ + stream].state);
    if ((all & bit(LaneState::computing)) != 0) return Doing::computing;
    // What holds up the main stream holds up the rank. Other streams count when it waits for them.
    const unsigned traffic =
        bit(LaneState::transferring) | bit(LaneState::awaiting_own_stage) | bit(LaneState::copying);
    for (const unsigned states : {bit(lanes[rank * streams_ + main_stream].state), all}) {
      if ((states & bit(LaneState::awaiting_other_stage)) != 0) return Doing::waiting_for_stage;
      if ((states & traffic) != 0) return Doing::communicating;
      if ((states & (bit(LaneState::awaiting_launch) | bit(LaneState::hosting))) != 0)
        return Doing::waiting_for_host;
    }
    // It has finished. Without a pipeline, that is because others have more to send.
    return length(program.stages) > 1 ? Doing::waiting_for_stage : Doing::communicating;
  }

  // The host

  void proceed(int rank) {
    RankState& state = booked(rank);
    while (!state.replaying && state.queues.unfinished(main_stream) == 0 &&
           state.step < length(state.program->steps) && advance_host(rank)) {
    }
    for (const TaskQueues::Ticket& ticket : state.queues.held()) answer_roll_call({rank, ticket});
    state.queues.held().clear();
  }

  /// Begins a step, opens a block or ends a step. Returns false if it has to wait instead.
  bool advance_host(int rank) {
    RankState& state = ranks[rank];
    const Step& step = state.program->steps[state.step];
    const Routine& routine = program.routines[step.routine];
    if (!state.in_step) {
      begin_step(rank, step.routine);
    } else if (state.call == length(routine.calls)) {
      end_step(rank, step);
    } else {
      const Call& call = routine.calls[state.call];
      for (const Wait& wait : program.blocks[call.block].waits) {
        if (state.queues.unfinished(wait.stream) > wait.leave) return false;
      }
      const CompiledBlock& block = (*state.blocks)[call.block];
      state.queues.open(block, step, call, state.host_time);
      state.host_time += runtime_.launch_cost * length(block.tasks);
      ++state.call;
    }
    return true;
  }

  void begin_step(int rank, int routine) {
    RankState& state = ranks[rank];
    state.in_step = true;
    state.call = 0;
    state.step_started = now_;
    state.recording = {};
    if (state.step == 0) state.host_time += runtime_.step_overhead;
    state.host_time += runtime_.pass_overhead * program.routines[routine].passes;
    if (!reuse_ || !state.queues.idle()) return;

    const auto [entry, is_new] = state.memos.try_emplace(routine);
    if (is_new && uses_private_groups_only(rank, routine)) entry->second.emplace();
    if (!entry->second) return;

    const Duration lead = now_ - state.host_time;
    if (const RoutineMemo::Run* run = entry->second->find(lead)) {
      state.ledger.repeat(run->excerpt);
      state.host_time += run->launch_time;
      state.call = length(program.routines[routine].calls);
      state.replaying = true;
      agenda_.set(length(lanes) + rank, now_ + run->excerpt.length);
    } else {
      state.recording = {&*entry->second, lead, state.host_time};
      state.ledger.begin_excerpt();
    }
  }

  void end_step(int rank, const Step& step) {
    RankState& state = ranks[rank];
    const RankState::Recording& recording = state.recording;
    if (recording.memo != nullptr && state.queues.idle()) {
      recording.memo->remember(
          {recording.lead, state.host_time - recording.host_start, state.ledger.end_excerpt()},
          recording.waited_for_host);
    }
    if (program.routines[step.routine].synchronises_host) {
      state.host_time = std::max(state.host_time, now_);
    }
    if (!timelines_.empty()) timelines_[rank].steps.push_back({step, state.step_started, now_});
    state.in_step = false;
    if (++state.step < length(state.program->steps)) return;
    state.until_last_repeat = std::exchange(state.until_end, state.ledger.outcome().times);
    if (++state.repeats_done < program.repeats) state.step = 0;
  }

  [[nodiscard]] bool uses_private_groups_only(int rank, int routine) const {
    for (const Call& call : program.routines[routine].calls) {
      for (const CompiledBlock::CompiledTask& task : blocks_.front()[call.block].tasks) {
        if (task.call == nullptr) continue;
        if (!folded.groups[folded.group_of_slot[rank][task.call->slot]].is_private) return false;
      }
    }
    return true;
  }

  // Streams

  void dispatch(int rank) {
    RankState& state = ranks[rank];
    state.needs_attention = false;
    for (int stream = 0; stream < streams_; ++stream) dispatch(rank, stream);
    if (!state.finish && state.finished()) state.finish = now_;
  }

  void dispatch(int rank, int stream) {
    RankState& state = ranks[rank];
    const int index = rank * streams_ + stream;
    Lane& lane = lanes[index];
    const TaskQueues::Ticket* next = state.queues.next(stream);
    for (; next != nullptr && state.queues.task(*next).is_passive();
         next = state.queues.next(stream))
      post_receive({rank, state.queues.take(stream)});
    if (next == nullptr || lane.state > LaneState::awaiting_launch) return;
    if (state.queues.task(*next).has_turn()) return start_together({rank, *next});

    const Duration launched =
        state.queues.frame(*next).launch_start + runtime_.launch_cost * (next->task + 1);
    if (launched > now_) {
      lane.state = LaneState::awaiting_launch;
      state.recording.waited_for_host = true;
      return agenda_.set(index, launched);
    }
    start_task(rank, stream);
  }

  void start_task(int rank, int stream) {
    RankState& state = ranks[rank];
    const int index = rank * streams_ + stream;
    Lane& lane = lanes[index];
    agenda_.cancel(index);
    lane.ticket = state.queues.take(stream);
    lane.started = lane.matched = now_;
    const CompiledBlock::CompiledTask& task = state.queues.task(lane.ticket);
    state.ledger.acquire(task.task->acquires);
    if (task.call != nullptr) return arrive(index, task);
    if (task.role != Stream::Role::device) {
      lane.state = task.role == Stream::Role::host ? LaneState::hosting : LaneState::copying;
      return agenda_.set(index, now_ + task.duration);
    }
    lane.state = LaneState::computing;
    lane.work =
        Work(now_, state.slowness == 1 ? task.duration : task.duration.scaled(state.slowness));
    agenda_.set(index, lane.work.set_speed(now_, state.compute_speed));
  }

  void finish_task(int index) {
    const int rank = index / streams_;
    RankState& state = booked(rank);
    Lane& lane = lanes[index];
    const Task& task = *state.queues.task(lane.ticket).task;
    if (lane.state == LaneState::transferring) count_transfer(rank, -1);
    if (!timelines_.empty()) {
      const TaskQueues::Frame& frame = state.queues.frame(lane.ticket);
      timelines_[rank].tasks.push_back({&task, frame.step.micro_batch_of(task),
                                        frame.call.position_of(task), lane.started, lane.matched,
                                        now_});
    }
    lane.state = LaneState::idle;
    state.ledger.release(task.releases);
    state.queues.finish(lane.ticket);
    wake(rank);
  }

  void count_transfer(int rank, int change) {
    ranks[rank].transfers += change;
    overlap_changed_.push_back(rank);
  }

  // Rendezvous

  [[nodiscard]] const Task& task_of(const PostedCall& posted) const {
    return *ranks[posted.rank].queues.task(posted.ticket).task;
  }

  [[nodiscard]] bool spans_stages(int group) const {
    return length(program.communicators[folded.groups[group].communicator].stages) > 1;
  }

  void answer_roll_call(const PostedCall& posted) {
    const auto& call = std::get<Communication>(task_of(posted).work);
    const int group = folded.group_of_slot[posted.rank][call.slot];
    if (!spans_stages(group)) ++ranks[posted.rank].own_roll_calls;
    std::vector<PostedCall>& present = groups[group].roll_calls[call.turn];
    present.push_back(posted);
    if (present.size() < folded.groups[group].classes.size()) return;
    for (const PostedCall& member : present) {
      ranks[member.rank].queues.admit(member.ticket);
      wake(member.rank);
    }
  }

  /// If the call is next on a free stream of every member.
  void start_together(const PostedCall& posted) {
    const auto& call = std::get<Communication>(task_of(posted).work);
    const int group = folded.group_of_slot[posted.rank][call.slot];
    const auto roll_call = groups[group].roll_calls.find(call.turn);
    const auto is_next = [&](const PostedCall& member) {
      const int stream = task_of(member).stream;
      return lanes[member.rank * streams_ + stream].state == LaneState::idle &&
             ranks[member.rank].queues.next(stream)->sequence == member.ticket.sequence;
    };
    if (!std::ranges::all_of(roll_call->second, is_next)) return;
    for (const PostedCall& member : roll_call->second) {
      booked(member.rank).own_roll_calls -= spans_stages(group) ? 0 : 1;
      start_task(member.rank, task_of(member).stream);
    }
    groups[group].roll_calls.erase(roll_call);
  }

  /// Counts the rank in at its next meeting on the task's group.
  Meeting& join_meeting(int rank, const CompiledBlock::CompiledTask& task) {
    const Communication& call = *task.call;
    const std::int64_t number = ranks[rank].calls_made[call.slot]++;
    GroupState& state = groups[folded.group_of_slot[rank][call.slot]];
    if (number == state.first_number + length(state.meetings))
      state.meetings.push_back({task.task, rank});

    Meeting& meeting = state.meeting(number);
    const auto& agreed = std::get<Communication>(meeting.task->work);
    if (call.kind != agreed.kind || call.bytes != agreed.bytes) {
      report_mismatch(*this, meeting, rank, *task.task);
    }
    ++meeting.arrived;
    return meeting;
  }

  void post_receive(const PostedCall& receive) {
    Meeting& meeting = join_meeting(receive.rank, ranks[receive.rank].queues.task(receive.ticket));
    if (meeting.delivered) return received_.push_back(receive);
    meeting.passive = receive;
    if (meeting.started) ++ranks[receive.rank].incoming;
  }

  void finish_receive(const PostedCall& receive) {
    ranks[receive.rank].queues.finish(receive.ticket);
    wake(receive.rank);
  }

  void arrive(int index, const CompiledBlock::CompiledTask& task) {
    const int rank = index / streams_;
    const Communication& call = *task.call;
    Lane& lane = lanes[index];
    lane.group = folded.group_of_slot[rank][call.slot];
    lane.meeting = ranks[rank].calls_made[call.slot];
    const FoldedGroup& group = folded.groups[lane.group];
    Meeting& meeting = join_meeting(rank, task);
    lane.next_at_meeting = std::exchange(meeting.first_lane, index);
    lane.state =
        spans_stages(lane.group) ? LaneState::awaiting_other_stage : LaneState::awaiting_own_stage;

    if (meeting.started) {  // The receive of an eager send.
      begin_transfer(index);
      if (meeting.delivered) network_.start(index, nothing_to_move_, now_);
    } else if (meeting.arrived == length(group.classes) || (call.eager && !call.receives)) {
      meeting.started = true;
      if (meeting.passive) ++booked(meeting.passive->rank).incoming;
      for (int each = index; each != no_lane; each = lanes[each].next_at_meeting) {
        begin_transfer(each);
      }
      const std::vector<CallType>& calls = demands_[group.communicator].calls;
      const auto type = std::ranges::lower_bound(calls, CallType{call.kind, call.bytes});
      network_.start(index, group.legs[type - calls.begin()], now_);
    }
  }

  void begin_transfer(int index) {
    booked(index / streams_);
    lanes[index].state = LaneState::transferring;
    lanes[index].matched = now_;
    count_transfer(index / streams_, 1);
  }

  void deliver(int group, std::int64_t number) {
    GroupState& state = groups[group];
    Meeting& meeting = state.meeting(number);
    meeting.delivered = true;
    if (meeting.passive) {
      --booked(meeting.passive->rank).incoming;
      received_.push_back(*meeting.passive);
    }
    for (int each = std::exchange(meeting.first_lane, no_lane); each != no_lane;
         each = lanes[each].next_at_meeting) {
      finish_task(each);
    }
    state.drop_past_meetings(length(folded.groups[group].classes));
  }

  const std::vector<Demand>& demands_;
  Runtime runtime_;
  Fraction overlapped_speed_;
  bool reuse_;
  int streams_;
  int rank_count_;
  /// By stage, or once for all.
  std::vector<std::vector<CompiledBlock>> blocks_;
  std::vector<Leg> nothing_to_move_;

  Duration now_;
  Agenda agenda_;
  Network network_;
  std::vector<int> woken_;
  std::vector<PostedCall> received_;
  std::vector<int> overlap_changed_;
  std::vector<RankTimeline> timelines_;
  std::int64_t events_ = 0;
};

}  // namespace

Outcome run_program(const Program& program, const Device& device, const Runtime& runtime,
                    CollectiveLibrary& library, const EngineOptions& options,
                    const Unevenness& uneven) {
  const std::vector<Demand> demands = find_demands(program);
  Folding folding = options.fold ? Folding::find(program, demands, library, uneven.slowness)
                                 : Folding::none(program, library.topology());
  const FoldedGroups folded = fold_groups(program, demands, folding, library);
  Outcome outcome =
      Engine({program, folding, folded}, demands, device, runtime, options, uneven).run();
  outcome.folding = std::move(folding);
  return outcome;
}

}  // namespace stepcast
