#pragma once

// The families that haven't been lowered, by ascending bound. Those of a number of devices are
// listed only when needed, and a family's bound is tightened only when it comes to the front.

#include <queue>

#include "tools/search/bounds/family_bounds.h"

namespace stepcast {

/// Integers with their bounds, the lowest bound first.
using BoundQueue = std::priority_queue<std::pair<double, int>, std::vector<std::pair<double, int>>,
                                       std::greater<>>;

struct QueuedFamily : LayoutFamily {
  /// Its index among the families on the same number of devices.
  int place = 0;
  FamilyBound bound;
  /// The bound that its place in the queue follows from, and whether there is no tighter one.
  double seconds = 0;
  bool is_tightest = false;
};

class FamilyQueue {
 public:
  /// Without `bounds`, every family's bound is 0.
  FamilyQueue(const SearchSpace& space, FamilyLister& lister, FamilyBounds* bounds,
              const std::set<int>& device_counts, int jobs);

  /// Returns the next few families, if the first has a bound of at most `due`. The others' bounds
  /// are at most `limit`. Families whose bounds are above `cutoff` are dropped for good.
  std::vector<QueuedFamily> take(double due, double limit, double cutoff);
  /// The next few of those that can't fit. Reading them tells whether any layout is legal.
  std::vector<QueuedFamily> take_too_large();

  /// The layouts of the listed families that weren't taken.
  [[nodiscard]] int layouts_too_large() const { return layouts_too_large_; }
  [[nodiscard]] int layouts_too_slow() const { return layouts_left_ - layouts_too_large_; }
  [[nodiscard]] int families_listed() const { return length(entries_); }
  [[nodiscard]] int families_open() const { return length(listed_); }

 private:
  void list_next_count(double cutoff);
  /// Computes the bounds of these entries, and queues those that may still win.
  void queue(const std::vector<int>& indices, double cutoff);
  QueuedFamily take_entry(int index);
  /// Only those on all devices are counted.
  int layouts_of(const LayoutFamily& family);

  const SearchSpace& space_;
  FamilyLister& lister_;
  FamilyBounds* bounds_;
  int jobs_;
  std::map<int, Objective> scores_;
  std::deque<QueuedFamily> entries_;
  std::map<int, int> layouts_by_pp_;
  /// Numbers of devices that aren't listed yet, and indices into `entries_`.
  BoundQueue counts_;
  BoundQueue listed_;
  std::deque<int> too_large_;
  int layouts_left_ = 0;
  int layouts_too_large_ = 0;
};

}  // namespace stepcast
