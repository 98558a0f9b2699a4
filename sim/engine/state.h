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

inline constexpr int no_lane = -1;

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

constexpr unsigned bit_of(LaneState state) { return 1U << static_cast<unsigned>(state); }

struct Lane {
  /// For a meeting: the group has no other class to wait for.
  static constexpr std::int64_t alone = -1;

  /// Changes only through `LaneStates::move`.
  LaneState state = LaneState::idle;
  int rank = 0;
  TaskQueues::Ticket ticket;
  Work work;
  Duration started;
  Duration matched;
  /// For a communication: where it meets its peers, and the next lane at that meeting.
  int group = 0;
  int next_at_meeting = no_lane;
  std::int64_t meeting = 0;
};

/// Which states a rank's busy lanes are in, kept up to date so that booking needn't visit them.
class LaneStates {
 public:
  [[nodiscard]] unsigned bits() const { return bits_ & ~bit_of(LaneState::idle); }
  [[nodiscard]] int count(LaneState state) const { return counts_[static_cast<int>(state)]; }

  void move(Lane& lane, LaneState to) {
    const LaneState from = std::exchange(lane.state, to);
    if (--counts_[static_cast<int>(from)] == 0) bits_ &= ~bit_of(from);
    ++counts_[static_cast<int>(to)];
    bits_ |= bit_of(to);
  }

 private:
  unsigned bits_ = 0;
  std::array<int, static_cast<int>(LaneState::transferring) + 1> counts_{};
};

/// A call that waits without holding a lane.
struct PostedCall {
  int rank = 0;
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
  int first_lane = no_lane;
  bool started = false;
  bool delivered = false;
  std::optional<PostedCall> passive;

  [[nodiscard]] bool is_over(int members) const {
    return delivered && arrived == members && first_lane == no_lane;
  }
};

struct GroupState {
  /// By turn: the members that are ready for a call which hasn't started.
  std::map<int, std::vector<PostedCall>> roll_calls;
  /// Those under way, after `past` that are over. The first has the number `first_number`.
  std::vector<Meeting> meetings;
  int past = 0;
  std::int64_t first_number = 0;

  Meeting& meeting(std::int64_t number) { return meetings[number - first_number]; }

  void drop_past_meetings(int members) {
    while (past < length(meetings) && meetings[past].is_over(members)) ++past;
    if (past < length(meetings)) return;
    first_number += std::exchange(past, 0);
    meetings.clear();
  }
};

/// A stretch that passes without its tasks' events.
struct Replay {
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
  LaneStates lane_states;
  int transfers = 0;
  /// Messages under way that passive receives wait for.
  int incoming = 0;
  /// Its roll calls that wait only for ranks of its own stage.
  int own_roll_calls = 0;
  /// In a rehearsal: the states of the lanes that aren't there.
  unsigned background_lanes = 0;
  bool needs_attention = false;
  Fraction compute_speed = whole_share;
  Ledger ledger{Duration()};
  Stretches::Hardware hardware;
  TaskQueues queues;
  Replay replay;

  /// The host's place in the program, and when it will have launched everything up to there.
  std::span<const Step> steps;
  int steps_begun = 0;
  const Step* step = nullptr;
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
    return step == nullptr && steps_begun == length(steps) && queues.idle();
  }
  /// The states of its lanes, as bits, with those that its calls without a lane amount to.
  [[nodiscard]] unsigned activity() const {
    return lane_states.bits() | background_lanes |
           (incoming > 0 ? bit_of(LaneState::transferring) : 0) |
           (own_roll_calls > 0 ? bit_of(LaneState::awaiting_own_stage) : 0);
  }
  void pass_over(const Stretch& stretch, Duration launch_cost) {
    calls = calls.subspan(stretch.calls.size());
    host_time += launch_cost * stretch.launches;
  }
};

struct EngineState {
  const Program& program;
  const Folding& folding;
  const FoldedGroups& folded;
  std::vector<RankState> ranks;
  std::vector<Lane> lanes;
  std::vector<GroupState> groups;
};

}  // namespace stepcast
