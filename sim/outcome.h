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

/// What a rank holds from some moment on.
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
  };
  struct StepSpan {
    Step step;
    Duration start;
    Duration end;
  };

  /// By end, start and stream, so that the order of an instant's events leaves no trace.
  std::vector<TaskSpan> tasks;
  std::vector<StepSpan> steps;
  std::vector<MemoryAt> memory;
};

struct RankOutcome {
  TimeSplit times;
  /// The first moment at which the most was held.
  MemoryAt peak;
  /// When its last task ended.
  Duration finish;

  bool operator==(const RankOutcome&) const = default;
};

/// What one link did in a step.
struct LinkUse {
  double bytes = 0;
  /// It was full, and its traffic could have gone faster otherwise.
  Duration congested;
};

struct Outcome {
  Duration step_time;
  Folding folding;
  /// By rank class. Timelines point into the program, and are there only if they were asked for.
  std::vector<RankOutcome> classes;
  std::vector<RankTimeline> timelines;
  /// By link class, if they were asked for.
  std::vector<LinkUse> links;
  /// Timer events that the engine handled: a measure of its own work.
  std::int64_t events = 0;

  [[nodiscard]] const RankOutcome& of(Rank rank) const { return classes[folding.class_of(rank)]; }
};

}  // namespace stepcast
