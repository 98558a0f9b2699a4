#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "core/integers.h"
#include "core/units.h"
#include "sim/fair_share.h"

namespace stepcast {

/// Numbered timers. Setting one again replaces its earlier time.
///
/// Ranks that run in step set the same times, so the heap holds lists of timers with one time.
class Agenda {
 public:
  explicit Agenda(int timers) : versions_(timers) {}

  void set(int timer, Duration time) {
    Instant& instant = recent_at(time);
    if (instant.list == no_list || instant.time != time) {
      instant = {time, take_list()};
      heap_.push_back(instant);
      std::ranges::push_heap(heap_, std::greater(), &Instant::time);
    }
    lists_[instant.list].push_back({timer, ++versions_[timer]});
  }

  void cancel(int timer) { ++versions_[timer]; }

  std::optional<Duration> next_time() {
    for (; !heap_.empty(); drop_first()) {
      for (std::vector<Entry>& list = lists_[heap_.front().list]; !list.empty(); list.pop_back()) {
        if (list.back().version == versions_[list.back().timer]) return heap_.front().time;
      }
    }
    return std::nullopt;
  }

  /// Removes the timer that `next_time` just found.
  int pop() {
    std::vector<Entry>& list = lists_[heap_.front().list];
    const int timer = list.back().timer;
    list.pop_back();
    return timer;
  }

 private:
  static constexpr int no_list = -1;
  static constexpr std::size_t recent_places = 251;

  struct Entry {
    int timer = 0;
    std::uint32_t version = 0;
  };
  struct Instant {
    Duration time;
    int list = no_list;
  };

  Instant& recent_at(Duration time) {
    return recent_[static_cast<std::size_t>(time.count()) % recent_places];
  }

  int take_list() {
    if (free_lists_.empty()) {
      lists_.emplace_back();
      return length(lists_) - 1;
    }
    const int list = free_lists_.back();
    free_lists_.pop_back();
    return list;
  }

  void drop_first() {
    const Instant first = heap_.front();
    if (Instant& recent = recent_at(first.time); recent.list == first.list) recent = {};
    free_lists_.push_back(first.list);
    std::ranges::pop_heap(heap_, std::greater(), &Instant::time);
    heap_.pop_back();
  }

  std::vector<Instant> heap_;
  /// Some of those, by a hash of their time. A time that is not found here gets another list.
  std::vector<Instant> recent_ = std::vector<Instant>(recent_places);
  std::vector<std::vector<Entry>> lists_;
  std::vector<int> free_lists_;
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
