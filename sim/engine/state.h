#pragma once

// What the engine knows of ranks and groups while it runs. A "rank" here is a class of ranks, and
// a "lane" one stream of one rank, numbered rank x streams + stream.

#include <array>
#include <map>
#include <utility>
#include <vector>

#include "sim/engine/stretches.h"
#include "sim/engine/task_queues.h"
#include "sim/folding/folded_groups.h"
#include "sim/work.h"

namespace stepcast {

enum class LaneState : std::uint8_t {
  idle,
  awaiting_launch,
  computing,
  /// A recorded operator of the host.
  hosting,
  /// Over the host link in either direction, or a transfer of a given duration.
  copying,
  /// Posted, and not all members of its group have arrived.
  awaiting_own_stage,
  awaiting_other_stage,
  transferring,
};

inline constexpr std::array doing_by_lane_state{Doing::nothing,           Doing::waiting_for_host,
                                                Doing::computing,         Doing::waiting_for_host,
                                                Doing::communicating,     Doing::communicating,
                                                Doing::waiting_for_stage, Doing::communicating};

constexpr Doing doing_of(LaneState state) {
  return doing_by_lane_state[static_cast<std::size_t>(state)];
}

struct RankState;

struct alignas(64) Lane {
  /// For a meeting: the group has no other class to wait for.
  static constexpr std::int64_t alone = -1;

  /// Changes only through `move_to`.
  LaneState state = LaneState::idle;
  int number = 0;
  RankState* rank = nullptr;
  TaskQueues::Ticket ticket;
  Work work;
  /// For a communication: where it meets its peers, and the next lane at that meeting.
  int group = 0;
  std::int64_t meeting = 0;
  Lane* next_at_meeting = nullptr;
  /// Kept only for a timeline.
  Duration started;
  Duration matched;

  void move_to(LaneState next);
};

/// How many of a rank's lanes, and of its calls without a lane, do each thing.
class Activities {
 public:
  [[nodiscard]] int count(Doing doing) const { return counts_[static_cast<std::size_t>(doing)]; }
  void add(Doing doing, int change) { counts_[static_cast<std::size_t>(doing)] += change; }

  [[nodiscard]] Doing foremost() const {
    using enum Doing;
    for (const Doing doing : {computing, waiting_for_stage, communicating, waiting_for_host}) {
      if (count(doing) > 0) return doing;
    }
    return nothing;
  }

 private:
  std::array<int, static_cast<std::size_t>(Doing::nothing) + 1> counts_{};
};

/// A call that waits without holding a lane.
struct PostedCall {
  RankState* rank = nullptr;
  TaskQueues::Ticket ticket;
};

/// The n-th call of each member of a group.
struct Meeting {
  Meeting(const Task* first_task, int rank) : task(first_task), first_rank(rank) {}

  /// The first to arrive, which the others must agree with.
  const Task* task;
  int first_rank;
  int arrived = 0;
  /// The lanes that wait here, as a list through `Lane::next_at_meeting`.
  Lane* first_lane = nullptr;
  bool started = false;
  bool delivered = false;
  std::optional<PostedCall> passive;

  [[nodiscard]] bool is_over(int members) const {
    return delivered && arrived == members && first_lane == nullptr;
  }
};

struct alignas(64) GroupState {
  /// Its classes of ranks.
  int members = 0;
  /// Numbered from `first_number`. The first `past` of them are over.
  std::vector<Meeting> meetings;
  int past = 0;
  std::int64_t first_number = 0;
  /// By turn: the members that are ready for a call which hasn't started.
  std::map<int, std::vector<PostedCall>> roll_calls;

  Meeting& meeting(std::int64_t number) { return meetings[number - first_number]; }

  void drop_past_meetings() {
    while (past < length(meetings) && meetings[past].is_over(members)) ++past;
    if (past < length(meetings)) return;
    first_number += std::exchange(past, 0);
    meetings.clear();
  }
};

/// A stretch that passes without its tasks' events.
struct StretchReplay {
  bool is_on = false;
  bool is_watched = false;
  /// Null once its end is certain and booked, as it is when the rank has nothing else to do.
  const Stretch* stretch = nullptr;
  Duration began;
  Duration lead;
  Circumstances circumstances;
  /// What the rank held at the last change, and what is to come if that was the last.
  Ledger::Holding held;
  Ledger::Excerpt rest;

  void forget_stretch() {
    stretch = nullptr;
    circumstances.changes.clear();
  }
};

/// What every event reads comes first, and shares a few cache lines.
struct alignas(64) RankState {
  Activities activities;
  int transfers = 0;
  int number = 0;
  bool needs_attention = false;
  Fraction compute_speed = whole_share;
  /// By stream.
  std::span<Lane> lanes;
  Ledger ledger{Duration()};
  Stretches::Hardware hardware;
  TaskQueues queues;
  StretchReplay replay;

  /// The host's place in the program, and when it will have launched everything up to there.
  std::span<const Step> steps;
  std::span<const Step> steps_to_begin;
  const Step* step = nullptr;
  bool step_synchronises_host = false;
  /// Those that are left of the step.
  std::span<const Call> calls;
  Duration host_time;

  Duration step_started;
  /// Where the program repeats: how often it has ended, and the accounts at its last two ends.
  int repeats_done = 0;
  TimeSplit until_last_repeat;
  TimeSplit until_end;
  /// By slot: how many calls it has made on groups that have other classes too.
  std::vector<std::int64_t> calls_made;
  std::optional<Duration> finish;

  [[nodiscard]] bool finished() const {
    return step == nullptr && steps_to_begin.empty() && queues.idle();
  }
  [[nodiscard]] int group_of(const Communication& call) const { return hardware.groups[call.slot]; }
  void pass_over(const Stretch& stretch, Duration launch_cost) {
    calls = calls.subspan(stretch.calls.size());
    host_time += launch_cost * stretch.launches;
  }
};

inline void Lane::move_to(LaneState next) {
  rank->activities.add(doing_of(std::exchange(state, next)), -1);
  rank->activities.add(doing_of(next), 1);
}

/// Its ranks and lanes point at each other, so neither list may change once it is filled.
struct EngineState {
  const Program& program;
  const Folding& folding;
  const FoldedGroups& folded;
  std::vector<RankState> ranks;
  std::vector<Lane> lanes;
  std::vector<GroupState> groups;
};

}  // namespace stepcast
