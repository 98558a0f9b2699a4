#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "core/units.h"
#include "sim/fair_share.h"

namespace stepcast {

/// Numbered timers. Setting one again replaces its earlier time.
class Agenda {
 public:
  explicit Agenda(int timers) : versions_(timers) {}

  void set(int timer, Duration time) {
    heap_.push_back({time, timer, ++versions_[timer]});
    std::ranges::push_heap(heap_, std::greater(), &Entry::time);
  }

  void cancel(int timer) { ++versions_[timer]; }

  std::optional<Duration> next_time() {
    while (!heap_.empty() && heap_.front().version != versions_[heap_.front().timer]) pop();
    return heap_.empty() ? std::nullopt : std::optional(heap_.front().time);
  }

  /// Removes the timer that `next_time` just found.
  int pop() {
    std::ranges::pop_heap(heap_, std::greater(), &Entry::time);
    const int timer = heap_.back().timer;
    heap_.pop_back();
    return timer;
  }

 private:
  struct Entry {
    Duration time;
    int timer = 0;
    std::uint32_t version = 0;
  };

  std::vector<Entry> heap_;
  std::vector<std::uint32_t> versions_;
};

/// Work that is measured in time at full speed, and done at a speed that may change.
class Work {
 public:
  Work() = default;
  Work(Duration now, Duration amount) : since_(now), left_(amount.count()) {}

  [[nodiscard]] Fraction speed() const { return speed_; }

  /// Returns when the work will end, or `now` if it has.
  Duration set_speed(Duration now, Fraction speed) {
    left_ -= static_cast<std::int64_t>((Int128{(now - since_).count()} * speed_) >> fraction_bits);
    left_ = std::max<std::int64_t>(left_, 0);
    since_ = now;
    speed_ = speed;
    if (speed == whole_share) return now + Duration(left_);
    const Int128 needed = ((Int128{left_} << fraction_bits) + speed - 1) / speed;
    if (needed > INT64_MAX) throw_overflow();
    return now + Duration(static_cast<std::int64_t>(needed));
  }

 private:
  Duration since_;
  std::int64_t left_ = 0;
  Fraction speed_ = 0;
};

}  // namespace stepcast
