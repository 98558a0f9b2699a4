#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "core/units.h"

namespace stepcast {

/// Numbered timers. Setting one again replaces its earlier time.
///
/// Ranks that run in step set the same times, so the timers of one instant form a ring, and only
/// instants are sorted. There are seldom more than a few dozen, which a sorted array holds at less
/// cost than a heap. Those that it has no room for go to one.
class Agenda {
 public:
  static constexpr Duration never{INT64_MAX};
  static constexpr int no_timer = -1;

  explicit Agenda(int timers);

  void set(int timer, Duration time) {
    cancel(timer);
    if (time != last_set_.time) last_set_ = {time, ring_at(time)};
    const int ring = last_set_.ring;
    const int first = nodes_[ring].next;
    nodes_[timer] = {ring, first};
    nodes_[first].previous = nodes_[ring].next = timer;
  }

  void cancel(int timer) {
    const Node node = nodes_[timer];
    nodes_[node.previous].next = node.next;
    nodes_[node.next].previous = node.previous;
    nodes_[timer] = {timer, timer};
  }

  Duration next_time() {
    while (true) {
      if (!later_.empty() && later_.front().time < earliest().time) bring_forward();
      const Instant first = earliest();
      if (count_ == 0 || nodes_[first.ring].next != first.ring) return first.time;
      if (first.ring == last_set_.ring) last_set_ = {};
      nodes_[first.ring].previous = free_rings_;
      free_rings_ = first.ring;
      --count_;
    }
  }

  /// Removes a timer that is set to `now`, if there is one. None may be set to less.
  int pop(Duration now) {
    if (next_time() != now) return no_timer;
    const int timer = nodes_[earliest().ring].next;
    cancel(timer);
    return timer;
  }

 private:
  static constexpr int no_ring = -1;
  static constexpr int most_sorted = 96;

  /// A timer, or after those the head of a ring. One that is in no ring is its own neighbour.
  struct Node {
    int previous = 0;
    int next = 0;
  };
  struct Instant {
    Duration time = never;
    int ring = no_ring;
  };

  [[nodiscard]] const Instant& earliest() const { return soon_[count_]; }

  int ring_at(Duration time) {
    // The last that is not before `time`.
    int place = time <= earliest().time ? count_ : 0;
    for (int span = count_ - place; span > 1; span -= span / 2)
      place += soon_[place + span / 2].time >= time ? span / 2 : 0;
    if (soon_[place].time == time) return soon_[place].ring;
    const Instant instant{time, new_ring()};
    if (count_ == most_sorted) {
      make_room(place, instant);
    } else {
      Instant* const end = &soon_[++count_];
      std::copy_backward(&soon_[place + 1], end, end + 1);
      soon_[place + 1] = instant;
    }
    return instant.ring;
  }

  int new_ring() {
    if (free_rings_ == no_ring) add_free_ring();
    const int ring = free_rings_;
    free_rings_ = nodes_[ring].previous;
    nodes_[ring] = {ring, ring};
    return ring;
  }

  void add_free_ring();
  /// Inserts the instant after `place` of the full array, whose latest then goes to the heap.
  void make_room(int place, const Instant& instant);
  /// Moves the heap's first to the array.
  void bring_forward();

  std::vector<Node> nodes_;
  /// A list through `Node::previous`.
  int free_rings_ = no_ring;
  Instant last_set_;
  /// Descending: `never`, and then `count_` more.
  std::array<Instant, most_sorted + 1> soon_{};
  int count_ = 0;
  /// A heap. It may repeat a time.
  std::vector<Instant> later_;
};

}  // namespace stepcast
