#pragma once

// The state that the engine's mechanisms share. A "rank" here stands for a class of folded ranks.
// Ranks, streams and groups refer to each other by index; pointers lead only to constant input.

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "sim/engine/event_queue.h"
#include "sim/engine/host.h"
#include "sim/engine/network.h"
#include "sim/engine/region_finder.h"
#include "sim/engine/rendezvous.h"
#include "sim/runtime.h"

namespace stepcast {

enum class StreamStatus : std::uint8_t {
  idle,
  awaiting_launch,
  computing,
  /// A host operator of a recorded trace.
  running_on_host,
  /// A copy over the host link, or a transfer of a given duration.
  copying,
  /// Waiting at a rendezvous.
  awaiting_own_stage,
  awaiting_other_stage,
  transferring,
};

inline constexpr std::array category_by_status{
    TimeCategory::idle,       TimeCategory::launch_gap,    TimeCategory::compute,
    TimeCategory::launch_gap, TimeCategory::communication, TimeCategory::communication,
    TimeCategory::bubble,     TimeCategory::communication};

constexpr TimeCategory category_of(StreamStatus status) {
  return category_by_status[static_cast<std::size_t>(status)];
}

/// One stream of one rank, and the task that it runs.
struct alignas(64) StreamState {
  /// In place of a rendezvous number, if all the group's members are folded into this rank.
  static constexpr std::int64_t no_rendezvous = -1;

  /// Changes only through `RankState::set_status`.
  StreamStatus status = StreamStatus::idle;
  /// Its index among all ranks' streams, and the number of its timer.
  int id = 0;
  int rank = 0;
  int group = 0;
  TaskQueues::QueueEntry ticket;
  Progress progress;
  std::int64_t rendezvous = 0;
  int next_waiter = no_stream;
  /// Kept only for a timeline.
  Duration started;
  Duration matched;
  Duration launched;
};

/// How many of a rank's streams and posted calls are in each category.
class CategoryCounts {
 public:
  int& operator[](TimeCategory category) { return counts_[static_cast<std::size_t>(category)]; }

  /// The category that takes precedence.
  [[nodiscard]] TimeCategory dominant() const {
    using enum TimeCategory;
    for (const TimeCategory category : {compute, bubble, communication, launch_gap}) {
      if (counts_[static_cast<std::size_t>(category)] > 0) return category;
    }
    return idle;
  }

 private:
  std::array<int, static_cast<std::size_t>(TimeCategory::idle) + 1> counts_{};
};

struct FastForwardState {
  bool is_active = false;
  /// Whether the rank is in `EngineState::background_changed`.
  bool is_queued = false;
  /// It has reached a region that it shares, and waits for the other members.
  bool awaits_group = false;
  /// Null once the region's end is certain and charged, as when the other streams are idle.
  const CachedRegion* region = nullptr;
  Duration start;
  Duration lead;
  CacheKey key;
  /// The rank's memory at the last change of background, and what follows if there is no other.
  MemoryAmount base_memory;
  RankAccount::Interval rest;

  void clear_region() {
    region = nullptr;
    key.changes.clear();
  }
};

/// The members that every event reads come first, so that they share a few cache lines.
struct alignas(64) RankState {
  CategoryCounts busy;
  ByTransferKind<int> transfers{};
  int id = 0;
  int first_stream = 0;
  bool is_woken = false;
  Fraction compute_speed = whole_share;
  RankAccount account;
  RankHardware hardware;
  TaskQueues queues;
  FastForwardState fast_forward;
  Host host;

  /// The account at the ends of the last two iterations.
  TimeSplit until_last_iteration;
  TimeSplit until_end;
  /// By communicator slot: the number of the rank's next rendezvous.
  std::vector<std::int64_t> calls_made;
  std::optional<Duration> finish;
  int last_enqueued_block = 0;
  /// The shortest time by which a task was launched before it was ready, or the value that this
  /// was last set to if that is less.
  Duration min_slack;
  /// Its value when a task first synchronised the host, after which the earlier lead is lost.
  std::optional<Duration> slack_before_sync;

  /// How far the host is ahead of the account.
  [[nodiscard]] Duration lead() const { return account.charged_until() - host.clock(); }
  /// Moves the host past a region, and charges that in advance.
  void pass(const CachedRegion& region, const RankResult& result) {
    if (lead() < result.min_lead) host.note_wait();
    host.launch(region.calls.size(), region.launches);
    if (result.host_clock) host.set_clock(account.charged_until() + *result.host_clock);
    account.append(result.rest, account.memory().current());
  }
  void end_fast_forward() {
    if (fast_forward.region != nullptr) {
      account.append(fast_forward.rest, fast_forward.base_memory);
      fast_forward.clear_region();
    }
    fast_forward.is_active = false;
  }
  [[nodiscard]] bool is_finished() const { return host.is_finished() && queues.idle(); }
  [[nodiscard]] int group_of(const Communication& call) const { return hardware.groups[call.slot]; }
  void set_status(StreamState& stream, StreamStatus status) {
    --busy[category_of(std::exchange(stream.status, status))];
    ++busy[category_of(status)];
  }
};

struct EngineInput {
  const Program& program;
  std::span<const CompiledRoutine> routines;
  const Folding& folding;
  const FoldedGroups& folded;
  Runtime runtime;
  /// The share of its speed that a kernel loses beside a dispatch.
  double dispatch_slowdown = 0;
};

struct EngineState : EngineInput {
  EngineState(const EngineInput& input, std::span<const RankHardware> hardware, bool meters_links);

  int streams_per_rank;
  int first_rank_timer;
  /// The speed of a kernel that overlaps with a transfer.
  ByTransferKind<Fraction> overlapped_speed;
  Duration now;

  /// A timer for each stream, followed by one for each rank's fast-forwarding.
  EventQueue events;
  Network network;
  std::vector<RankState> ranks;
  std::vector<StreamState> streams;
  std::vector<GroupState> groups;
  /// Empty unless a timeline is recorded.
  std::vector<RankTimeline> timelines;
  bool records_tasks = false;
  bool runs_serial_tasks = false;
  /// Something from outside the event queue happens then.
  Duration horizon = Progress::out_of_reach;

  // What remains to be done in this instant.

  /// Ranks whose host or streams may be able to advance.
  std::vector<int> woken;
  /// Receives whose messages have arrived: those that occupy a stream, and passive ones.
  std::vector<int> completed_receives;
  std::vector<PostedCall> completed_passive_receives;
  /// Ranks whose running kernels may change speed.
  std::vector<int> overlap_changed;
  /// Fast-forwarded ranks whose other streams had an event.
  std::vector<int> background_changed;

  void wake(RankState& rank) {
    if (!std::exchange(rank.is_woken, true)) woken.push_back(rank.id);
  }
  void note_background_change(RankState& rank) {
    if (!std::exchange(rank.fast_forward.is_queued, true)) background_changed.push_back(rank.id);
  }

  /// The rank, with its time charged up to now. Call this before changing what the rank does.
  RankState& charged(int id) {
    RankState& rank = ranks[id];
    if (rank.fast_forward.region != nullptr) {
      note_background_change(rank);
    } else if (rank.account.charged_until() < now) {
      rank.account.charge(now, category_now(rank));
    }
    return rank;
  }

  [[nodiscard]] Fraction kernel_speed(const RankState& rank) const {
    Fraction speed = whole_share;
    for (std::size_t kind = 0; kind < rank.transfers.size(); ++kind) {
      if (rank.transfers.at(kind) > 0) speed = std::min(speed, overlapped_speed.at(kind));
    }
    return speed;
  }
  /// Of the call that the stream is in.
  [[nodiscard]] TransferKind transfer_kind(const StreamState& stream) const {
    const TransferKind kind = stream.ticket.task->transfer_kind;
    return kind == TransferKind::collective && folded.groups[stream.group].is_paced_by_nics
               ? TransferKind::paced_by_nics
               : kind;
  }
  void count_transfer(RankState& rank, TransferKind kind, int change) {
    rank.transfers[static_cast<std::size_t>(kind)] += change;
    // A running kernel's speed changes at most once in an instant, because each change rounds.
    if (rank.busy[TimeCategory::compute] > 0) return overlap_changed.push_back(rank.id);
    rank.compute_speed = kernel_speed(rank);
  }

 private:
  [[nodiscard]] TimeCategory category_now(RankState& rank) const {
    if (rank.busy[TimeCategory::compute] > 0) return TimeCategory::compute;
    // What blocks the main stream blocks the rank. Other streams count only while it is idle.
    const StreamStatus main = streams[rank.first_stream + main_stream].status;
    if (main != StreamStatus::idle) return category_of(main);
    if (const TimeCategory others = rank.busy.dominant(); others != TimeCategory::idle)
      return others;
    // The rank has finished. Without a pipeline, it can only be waiting for others' transfers.
    return length(program.stages) > 1 ? TimeCategory::bubble : TimeCategory::communication;
  }
};

inline EngineState::EngineState(const EngineInput& input, std::span<const RankHardware> hardware,
                                bool meters_links)
    : EngineInput(input),
      streams_per_rank(length(program.streams)),
      first_rank_timer(length(hardware) * streams_per_rank),
      overlapped_speed{to_fraction(1 - runtime.overlap_slowdown),
                       to_fraction(1 - dispatch_slowdown),
                       to_fraction(1 - runtime.overlap_slowdown * runtime.nic_overlap_share)},
      events(first_rank_timer + length(hardware)),
      network(events, length(folding.link_class_sizes()), first_rank_timer, meters_links) {
  ranks.reserve(hardware.size());
  streams.reserve(hardware.size() * streams_per_rank);
  for (int rank = 0; rank < length(hardware); ++rank) {
    ranks.push_back({.id = rank,
                     .first_stream = length(streams),
                     .hardware = hardware[rank],
                     .queues = TaskQueues(program.streams)});
    for (int stream = 0; stream < streams_per_rank; ++stream)
      streams.push_back({.id = length(streams), .rank = rank});
  }
  groups.reserve(folded.groups.size());
  for (const FoldedGroup& group : folded.groups)
    groups.push_back({RendezvousQueue(length(group.classes))});
}

}  // namespace stepcast
