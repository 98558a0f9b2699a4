#pragma once

#include <vector>

#include "sim/folding/folding.h"

namespace stepcast {

/// Where a rank's time went. The first three add up to the step.
struct TimeSplit {
  Duration compute;
  Duration exposed_comm;
  Duration bubble;
  /// The part of `compute` spent waiting for the host.
  Duration launch_gap;

  [[nodiscard]] Duration total() const { return compute + exposed_comm + bubble; }
  bool operator==(const TimeSplit&) const = default;
  friend TimeSplit operator-(const TimeSplit& a, const TimeSplit& b) {
    return {a.compute - b.compute, a.exposed_comm - b.exposed_comm, a.bubble - b.bubble,
            a.launch_gap - b.launch_gap};
  }
};

/// A rank's allocated memory from some moment on.
struct MemoryAt {
  Duration time;
  MemoryUse use;

  bool operator==(const MemoryAt&) const = default;
};

struct RankTimeline {
  struct TaskSpan {
    const Task* task = nullptr;
    int micro_batch = 0;
    int position = 0;
    Duration start;
    /// When a collective's last member arrived. For a kernel, its start.
    Duration matched;
    Duration end;
    Duration launched;
  };
  struct StepSpan {
    Step step;
    Duration start;
    Duration end;
  };

  /// Sorted by end, start and stream, so that the order of an instant's events has no effect.
  std::vector<TaskSpan> tasks;
  std::vector<StepSpan> steps;
  std::vector<MemoryAt> memory;
};

struct RankOutcome {
  TimeSplit times;
  /// The peak of memory, and when it was first reached.
  MemoryAt peak;
  /// When its last task ended.
  Duration finish;

  bool operator==(const RankOutcome&) const = default;
};

/// What one link did in a step.
struct LinkUse {
  double bytes = 0;
  /// The time for which it was saturated and held its traffic back.
  Duration congested;
};

struct Outcome {
  Duration step_time;
  Folding folding;
  /// These two are indexed by rank class. Timelines exist only on request, and point into the
  /// program.
  std::vector<RankOutcome> classes;
  std::vector<RankTimeline> timelines;
  /// Indexed by link class. Empty unless requested.
  std::vector<LinkUse> links;
  /// The number of events that the engine handled, as a measure of its own cost.
  std::int64_t events = 0;

  [[nodiscard]] const RankOutcome& of(Rank rank) const { return classes[folding.class_of(rank)]; }
};

}  // namespace stepcast
