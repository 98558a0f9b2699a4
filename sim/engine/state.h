#pragma once

// What the engine knows of ranks and groups while it runs. A "rank" here is a class of ranks, and
// a "lane" one stream of one rank, numbered rank x streams + stream.

#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "sim/engine/agenda.h"
#include "sim/engine/reuse.h"
#include "sim/engine/task_queues.h"
#include "sim/folding/folded_groups.h"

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

struct Lane {
  LaneState state = LaneState::idle;
  TaskQueues::Ticket ticket;
  Work work;
  Duration started;
  Duration matched;
  /// For a communication: where it meets its peers, and the next lane at that meeting.
  int group = 0;
  std::int64_t meeting = 0;
  int next_at_meeting = no_lane;
};

/// A call that waits without holding a lane.
struct PostedCall {
  int rank = 0;
  TaskQueues::Ticket ticket;
};

/// The n-th call of each member of a group.
struct Meeting {
  /// The first to arrive, which the others must agree with.
  const Task* task = nullptr;
  int first_rank = 0;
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

struct RankState {
  struct Recording {
    RoutineMemo* memo = nullptr;
    Duration lead;
    Duration host_start;
    bool waited_for_host = false;
  };

  const StageProgram* program;
  TaskQueues queues;
  Ledger ledger;

  /// The host's place in the program, and when it will have launched everything up to there.
  int step = 0;
  int call = 0;
  bool in_step = false;
  Duration host_time;
  Duration step_started;
  /// Where the program repeats: how often it has ended, and the accounts at its last two ends.
  int repeats_done = 0;
  TimeSplit until_last_repeat;
  TimeSplit until_end;

  /// By slot: how many calls it has made.
  std::vector<std::int64_t> calls_made;
  /// With the times on its device, whose kernels take `slowness` times as long.
  const std::vector<CompiledBlock>* blocks = nullptr;
  double slowness = 1;
  Fraction compute_speed = whole_share;
  int transfers = 0;
  /// Messages under way that passive receives wait for.
  int incoming = 0;
  /// Its roll calls that wait only for ranks of its own stage.
  int own_roll_calls = 0;
  std::optional<Duration> finish;

  /// By routine. No value: it uses a group that isn't private.
  std::unordered_map<int, std::optional<RoutineMemo>> memos;
  Recording recording;
  bool replaying = false;
  bool needs_attention = false;

  [[nodiscard]] bool finished() const { return step == length(program->steps) && queues.idle(); }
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
