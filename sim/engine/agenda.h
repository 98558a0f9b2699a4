#pragma once

#include <vector>

#include "core/units.h"

namespace stepcast {

/// Numbered timers. Setting one again replaces its earlier time.
///
/// Ranks that run in step set the same time one after the other, so such timers form a ring, and
/// only rings are ordered. A tournament does that, since unlike a heap it takes no branch that a
/// processor could mispredict.
class Agenda {
 public:
  static constexpr Duration never{INT64_MAX};
  static constexpr int no_timer = -1;

  explicit Agenda(int timers);

  void set(int timer, Duration time) {
    if (!is_alone(timer)) cancel(timer);
    if (time != last_set_.time) last_set_ = add_ring(time);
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
    if (node.previous == node.next && node.next != timer) drop_ring(node.next);
  }

  [[nodiscard]] Duration next_time() const { return winners_[1].time; }

  /// Removes a timer that is set to `now`, if there is one. None may be set to less.
  int pop(Duration now) {
    if (next_time() != now) return no_timer;
    const int timer = nodes_[winners_[1].ring].next;
    cancel(timer);
    return timer;
  }

 private:
  /// A timer, or after those the head of a ring. One that is in no ring is its own neighbour.
  struct Node {
    int previous = 0;
    int next = 0;
  };
  struct Instant {
    Duration time = never;
    int ring = 0;
  };

  [[nodiscard]] bool is_alone(int node) const { return nodes_[node].next == node; }

  Instant add_ring(Duration time);
  void drop_ring(int ring);
  /// Plays the ring's matches again, with a new time.
  void enter(Instant instant);
  void double_the_rings();

  int timers_;
  int rings_ = 0;
  std::vector<Node> nodes_;
  std::vector<int> free_rings_;
  Instant last_set_;
  /// A binary tree from index 1, with a leaf for each ring. A node is the earlier of its children.
  std::vector<Instant> winners_;
};

}  // namespace stepcast
