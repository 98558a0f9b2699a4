#pragma once

#include <deque>

#include "sim/engine/state.h"

namespace stepcast {

/// Jumps over the iterations of a pipeline's steady state, once the engine's state has repeated.
///
/// Each rank's place in its loop and its account advance by whole periods, and `now` stands still,
/// so no timer moves. A host that is ahead gains more in every period, and never repeats. Its lead
/// may therefore differ, if no task has waited for a launch in that period.
class SteadyState {
 public:
  explicit SteadyState(EngineState& state) : state_(state) {}

  /// A program whose micro-batches differ has no steady state. With many classes, one hardly ever
  /// sets in for all at once.
  static bool may_occur(const EngineState& state);

  /// Call this at the end of each instant.
  void look_for_period() {
    if (state_.ranks.front().host.steps_done() >= next_check_) check();
  }
  /// What has to be added to `now`, and to every time that was recorded.
  [[nodiscard]] Duration skipped() const { return skipped_; }

 private:
  /// What grows from period to period.
  struct RankProgress {
    int iteration = 0;
    std::int64_t host_waits = 0;
    Duration lead;
    RankAccount::Times times;
  };
  struct Checkpoint {
    Snapshot snapshot;
    std::vector<RankProgress> ranks;
  };

  void check();
  [[nodiscard]] Checkpoint checkpoint() const;
  void add_rank(const RankState& rank, Snapshot& snapshot) const;
  /// How often the period between the two is certain to repeat.
  [[nodiscard]] int repetitions(const Checkpoint& before, const Checkpoint& after) const;
  void jump(const Checkpoint& before, const Checkpoint& after, int periods);

  EngineState& state_;
  /// In steps of the first rank.
  std::int64_t first_check_ = 0;
  std::int64_t next_check_ = 0;
  int failed_checks_ = 0;
  /// The latest first.
  std::deque<Checkpoint> history_;
  Duration skipped_;
};

}  // namespace stepcast
