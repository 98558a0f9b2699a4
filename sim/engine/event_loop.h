#pragma once

#include <memory>

#include "sim/engine.h"
#include "sim/engine/network.h"
#include "sim/engine/state.h"

namespace stepcast {

/// Runs ranks, event by event. Each lane has a timer with its own number, and each rank one after
/// those for its replays.
class EventLoop : EngineState {
 public:
  EventLoop(const EngineState& subject, const Runtime& runtime, const EngineOptions& options,
            const std::vector<Stretches::Hardware>& hardware);

  /// Runs each rank's program.
  Outcome run() &&;

 private:
  // event_loop.cpp: time, the host, and the streams

  /// Applies the events of this instant, and then gives all work its speed.
  void run_instant();
  void ring(int timer);
  void settle_speed(int rank);
  void keep_last_repeat(Outcome& outcome) const;

  void wake(int rank) {
    if (!std::exchange(ranks[rank].needs_attention, true)) woken_.push_back(rank);
  }
  /// The rank, with its time booked up to now. Call it before changing what the rank is doing.
  RankState& booked(int rank) {
    RankState& state = ranks[rank];
    if (stretches_ && state.replay.stretch != nullptr) {
      watch_background(rank);
    } else if (state.ledger.booked_until() < now_) {
      state.ledger.book(now_, doing(rank));
    }
    return state;
  }
  [[nodiscard]] Ledger::Doing doing(int rank) const;

  void proceed(int rank);
  /// Ends a step and begins the next. Returns whether there is one.
  bool turn_to_next_step(int rank);
  /// Returns false if the host has to wait instead.
  bool open_next_block(int rank);

  void dispatch(int rank);
  void dispatch(int rank, int stream);
  void start_task(int rank, int stream);
  void finish_task(int lane);
  void count_transfer(int rank, int change);

  // meetings.cpp: where the members of a group wait for each other

  [[nodiscard]] int group_of(int rank, const Communication& call) const {
    return ranks[rank].hardware.groups[call.slot];
  }
  void answer_roll_call(const PostedCall& posted);
  /// If the call is next on a free stream of every member.
  void start_together(const PostedCall& posted);
  /// Counts the rank in at its next meeting on the task's group.
  Meeting& join_meeting(int rank, const CompiledTask& task);
  void post_receive(const PostedCall& receive);
  void arrive(int lane, const CompiledTask& task);
  void begin_transfer(int lane);
  /// The transfer that this lane started is over.
  void deliver(int lane);

  // replays.cpp: stretches that pass in one event

  /// Returns false if the rank's next call begins no stretch that can be replayed now.
  bool begin_replay(int rank);
  /// For an idle rank: books all the stretches that come next, ahead of time.
  void replay_ahead(int rank);
  void end_replay(int rank);
  void watch_background(int rank) {
    if (!std::exchange(ranks[rank].replay.is_watched, true)) watched_.push_back(rank);
  }
  /// Once an instant's events are applied: follows a change beside the rank's stretch.
  void settle_replay(int rank);
  const StretchRun& undisturbed_run(int rank, const Stretch& stretch);
  /// With the circumstances of the rank's replay.
  const StretchRun& find_run(int rank, const Stretch& stretch, Duration lead);
  EventLoop& understudy();
  /// Runs a stretch by itself, task by task, on this loop's only rank.
  StretchRun rehearse(const Stretches::Hardware& hardware, const Stretch& stretch,
                      const Circumstances& circumstances);

  Runtime runtime_;
  Fraction overlapped_speed_;
  int streams_;
  Duration now_;
  Agenda agenda_;
  Network network_;
  std::vector<int> woken_;
  /// Receives whose messages are there, and that end in this instant: passive ones, and lanes.
  std::vector<PostedCall> received_;
  std::vector<int> late_receives_;
  std::vector<int> overlap_changed_;
  std::vector<RankTimeline> timelines_;
  std::int64_t events_ = 0;

  /// Absent without reuse.
  std::optional<Stretches> stretches_;
  std::vector<int> watched_;
  /// Another loop, which rehearses the runs that are new.
  std::unique_ptr<EventLoop> understudy_;
  /// In a rehearsal: the least time by which a task's launch came before its turn.
  Duration least_slack_;
};

}  // namespace stepcast
