#pragma once

#include <array>
#include <utility>

#include "sim/engine/memory_tracker.h"

namespace stepcast {

/// What a rank's time is charged to. If several apply at once, the first in this list wins.
enum class TimeCategory : std::uint8_t { compute, bubble, communication, launch_gap, idle };

/// One rank's breakdown of time, and its memory, up to some moment.
class RankAccount {
 public:
  using Times = std::array<Duration, static_cast<std::size_t>(TimeCategory::idle)>;

  /// What an interval added to an account. Its times and memory are relative to its start.
  struct Interval {
    Duration length;
    Times times;
    MemoryAmount memory_change;
    Duration peak_time;
    MemoryAmount peak;
  };

  RankAccount() = default;
  explicit RankAccount(MemoryTracker memory) : memory_(std::move(memory)) {}
  /// An empty account, to measure the interval that begins at `start`.
  explicit RankAccount(Duration start) : charged_until_(start), start_(start) {}

  [[nodiscard]] Duration charged_until() const { return charged_until_; }
  [[nodiscard]] MemoryTracker& memory() { return memory_; }
  [[nodiscard]] const MemoryTracker& memory() const { return memory_; }
  [[nodiscard]] const Times& by_category() const { return times_; }
  [[nodiscard]] TimeSplit times() const {
    const auto [compute, bubble, communication, launch_gap] = times_;
    return {compute + launch_gap, communication, bubble, launch_gap};
  }
  [[nodiscard]] Interval interval() const {
    return {charged_until_ - start_, times_, memory_.current(), memory_.peak_time() - start_,
            memory_.peak()};
  }

  /// Charges the time since `charged_until()`, which must be earlier than `now`.
  void charge(Duration now, TimeCategory category) {
    times_[static_cast<std::size_t>(category)] += now - charged_until_;
    memory_.sample(charged_until_);
    charged_until_ = now;
  }
  /// Charges a recorded interval as if it passed again, with `base` allocated at its start.
  void append(const Interval& interval, const MemoryAmount& base) {
    if (interval.length > Duration())
      memory_.sample(charged_until_ + interval.peak_time, base, interval.peak);
    for (std::size_t category = 0; category < times_.size(); ++category)
      times_[category] += interval.times[category];
    memory_.allocate(interval.memory_change);
    charged_until_ += interval.length;
  }

  /// Charges all that came after `earlier` so many more times, and moves the past back by `time`.
  void repeat(const Times& earlier, int count, Duration time) {
    for (std::size_t category = 0; category < times_.size(); ++category)
      times_[category] += (times_[category] - earlier[category]) * count;
    memory_.move_peak_back(time);
  }

 private:
  Duration charged_until_;
  Times times_;
  MemoryTracker memory_;
  Duration start_;
};

}  // namespace stepcast
