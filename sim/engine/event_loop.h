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
  void settle_speed(RankState& rank);
  void keep_last_repeat(Outcome& outcome) const;

  void wake(RankState& rank) {
    if (!std::exchange(rank.needs_attention, true)) woken_.push_back(&rank);
  }
  /// The rank, with its time booked up to now. Call it before changing what the rank is doing.
  RankState& booked(RankState& rank) {
    if (rank.replay.stretch != nullptr) {
      watch_background(rank);
    } else if (rank.ledger.booked_until() < now_) {
      rank.ledger.book(now_, doing(rank));
    }
    return rank;
  }
  [[nodiscard]] Doing doing(const RankState& rank) const;

  void proceed(RankState& rank);
  /// Ends a step and begins the next. Returns whether there is one.
  bool turn_to_next_step(RankState& rank);
  /// Returns false if the host has to wait instead.
  bool open_next_block(RankState& rank);

  void dispatch(RankState& rank);
  void dispatch(RankState& rank, int stream);
  void start_task(RankState& rank, int stream);
  void finish_task(Lane& lane);
  void record_task(const Lane& lane);
  void count_transfer(RankState& rank, int change);

  // meetings.cpp: where the members of a group wait for each other

  void answer_roll_call(const PostedCall& posted);
  /// If the call is next on a free stream of every member.
  void start_together(const PostedCall& posted);
  /// Counts the rank in at its next meeting on the task's group.
  Meeting& join_meeting(RankState& rank, const CompiledTask& task);
  void post_receive(const PostedCall& receive);
  void arrive(Lane& lane);
  void begin_transfer(Lane& lane);
  /// The transfer that this lane started is over.
  void deliver(Lane& lane);

  // replays.cpp: stretches that pass in one event

  /// Returns false if the rank's next call begins no stretch that can be replayed now.
  bool begin_replay(RankState& rank);
  /// For an idle rank: books all the stretches that come next, ahead of time.
  void replay_ahead(RankState& rank);
  void end_replay(RankState& rank);
  void watch_background(RankState& rank) {
    if (!std::exchange(rank.replay.is_watched, true)) watched_.push_back(&rank);
  }
  /// Once an instant's events are applied: follows a change beside the rank's stretch.
  void settle_replay(RankState& rank);
  const StretchRun& undisturbed_run(const RankState& rank, const Stretch& stretch);
  /// With the circumstances of the rank's replay.
  const StretchRun& find_run(RankState& rank, const Stretch& stretch, Duration lead);
  EventLoop& understudy();
  /// Runs a stretch by itself, task by task, on this loop's only rank.
  StretchRun rehearse(const Stretches::Hardware& hardware, const Stretch& stretch,
                      const Circumstances& circumstances);

  Runtime runtime_;
  Fraction overlapped_speed_;
  int first_replay_timer_;
  Duration now_;
  Agenda agenda_;
  Network network_;
  std::vector<RankState*> woken_;
  /// Receives whose messages are there, and that end in this instant: passive ones, and lanes.
  std::vector<PostedCall> received_;
  std::vector<Lane*> late_receives_;
  std::vector<RankState*> overlap_changed_;
  std::vector<RankTimeline> timelines_;
  std::int64_t events_ = 0;

  /// Absent without reuse.
  std::optional<Stretches> stretches_;
  std::vector<RankState*> watched_;
  /// Another loop, which rehearses the runs that are new.
  std::unique_ptr<EventLoop> understudy_;
  /// In a rehearsal: the least time by which a task's launch came before its turn.
  Duration least_slack_;
};

}  // namespace stepcast
