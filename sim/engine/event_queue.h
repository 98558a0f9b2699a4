#pragma once

#include <vector>

#include "core/units.h"

namespace stepcast {

/// A priority queue of numbered timers. Scheduling a timer again replaces its earlier time.
///
/// Ranks that run in lockstep schedule the same time one after the other. Such timers share a
/// bucket, which is a circular list, and only buckets are ordered. A tournament tree orders them,
/// because unlike a heap it has no branch that the processor could mispredict.
class EventQueue {
 public:
  static constexpr Duration never{INT64_MAX};
  static constexpr int no_timer = -1;

  explicit EventQueue(int timers);

  void schedule(int timer, Duration time) {
    if (!is_unlinked(timer)) cancel(timer);
    if (time != last_scheduled_.time) last_scheduled_ = add_bucket(time);
    const int bucket = last_scheduled_.bucket;
    const int first = nodes_[bucket].next;
    nodes_[timer] = {bucket, first};
    nodes_[first].previous = nodes_[bucket].next = timer;
  }

  void cancel(int timer) {
    const Node node = nodes_[timer];
    nodes_[node.previous].next = node.next;
    nodes_[node.next].previous = node.previous;
    nodes_[timer] = {timer, timer};
    if (node.previous == node.next && node.next != timer) drop_bucket(node.next);
  }

  [[nodiscard]] Duration next_time() {
    if (emptied_ != no_bucket) free_emptied();
    return tree_[1].time;
  }

  /// Removes and returns a timer that is due at `now`, or `no_timer`. None may be due earlier.
  int pop(Duration now) {
    if (next_time() != now) return no_timer;
    const int timer = nodes_[tree_[1].bucket].next;
    cancel(timer);
    return timer;
  }

  /// Visits each scheduled timer and its time, by ascending number.
  template <class Visit>
  void for_each_timer(Visit visit) const {
    for (int timer = 0; timer < timers_; ++timer) {
      if (is_unlinked(timer)) continue;
      int bucket = timer;
      while (bucket < timers_) bucket = nodes_[bucket].next;
      visit(timer, tree_[bucket - timers_ + buckets_].time);
    }
  }

 private:
  static constexpr int no_bucket = -1;

  /// The timers come first, and then the buckets' heads. An unlinked node is its own neighbour.
  struct Node {
    int previous = 0;
    int next = 0;
  };
  struct Entry {
    Duration time = never;
    int bucket = 0;
  };

  [[nodiscard]] bool is_unlinked(int node) const { return nodes_[node].next == node; }

  Entry add_bucket(Duration time);
  void drop_bucket(int bucket) {
    if (emptied_ != no_bucket) free_emptied();
    if (bucket == last_scheduled_.bucket) last_scheduled_.time = never;
    emptied_ = bucket;
  }
  void free_emptied();
  /// Gives a bucket a new time, and updates the tree from its leaf to the root.
  void update_tree(Entry entry);
  void grow();

  int timers_;
  int buckets_ = 0;
  std::vector<Node> nodes_;
  std::vector<int> free_buckets_;
  /// A bucket that is empty, but still in the tree. A timer that fires is mostly scheduled again at
  /// once, and reusing its bucket then updates the tree once instead of twice.
  int emptied_ = no_bucket;
  Entry last_scheduled_;
  /// A binary tree rooted at index 1, with a leaf for each bucket. Each inner node holds the
  /// earlier of its children.
  std::vector<Entry> tree_;
};

}  // namespace stepcast
