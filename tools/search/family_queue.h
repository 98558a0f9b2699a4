#pragma once

// The families that haven't been lowered, by ascending bound. Those of a number of devices are
// listed only when needed, and a family's bound is tightened only when it comes to the front.

#include <queue>

#include "tools/search/bounds/family_bounds.h"

namespace stepcast {

/// Integers with their bounds, the lowest bound first.
using BoundQueue = std::priority_queue<std::pair<double, int>, std::vector<std::pair<double, int>>,
                                       std::greater<>>;

struct LayoutFamily {
  Changes changes;
  int devices = 0;
  /// Its index among the families on the same number of devices.
  int place = 0;
  FamilyBound bound;
};

class FamilyQueue {
 public:
  /// Without `bounds`, every family's bound is 0.
  FamilyQueue(const SearchSpace& space, FamilyBounds* bounds, const std::set<int>& device_counts,
              int jobs);

  /// Returns the next few families whose bounds are at most `limit`, if there are any. Families
  /// whose bounds are above `cutoff` are dropped for good.
  std::vector<LayoutFamily> take(double limit, double cutoff);
  /// The next few of those that can't fit. Reading them tells whether any layout is legal.
  std::vector<LayoutFamily> take_too_large();

  /// The layouts of the listed families that weren't taken.
  [[nodiscard]] int layouts_too_large() const { return layouts_too_large_; }
  [[nodiscard]] int layouts_too_slow() const { return layouts_left_ - layouts_too_large_; }
  [[nodiscard]] int families_listed() const { return length(entries_); }
  [[nodiscard]] int families_open() const { return length(listed_); }

 private:
  /// A family's changes are kept as indices, since there are thousands.
  struct Entry {
    std::vector<int> changes;
    int devices = 0;
    int place = 0;
    int batch = 0;
    int layouts = 0;
    FamilyBound bound;
    bool counts_memory = false;
  };

  void list_next_count(double cutoff);
  /// Computes the bounds of these entries, and queues those that may still win.
  void queue(const std::vector<int>& indices, double cutoff);
  LayoutFamily take_entry(int index);

  const SearchSpace& space_;
  FamilyBounds* bounds_;
  int jobs_;
  std::map<int, Objective> scores_;
  std::deque<Entry> entries_;
  std::map<Changes::value_type, int> index_of_change_;
  std::vector<const Changes::value_type*> changes_;
  /// Numbers of devices that aren't listed yet, and indices into `entries_`.
  BoundQueue counts_;
  BoundQueue listed_;
  std::deque<int> too_large_;
  int layouts_left_ = 0;
  int layouts_too_large_ = 0;
};

}  // namespace stepcast
