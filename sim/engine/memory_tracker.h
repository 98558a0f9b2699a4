#pragma once

#include "sim/outcome.h"

namespace stepcast {

/// Memory by kind, with its total precomputed.
struct MemoryAmount {
  Bytes total;
  MemoryUse use;

  bool operator==(const MemoryAmount&) const = default;
};

/// One rank's allocated memory, and its peak.
///
/// A level counts only once it has lasted for some time. So the order of the events within one
/// instant, which folding and region caching may change, has no effect on the peak.
class MemoryTracker {
 public:
  /// Measures relative to its start, so its peak may be negative.
  MemoryTracker() = default;
  MemoryTracker(const MemoryUse& resident, bool keeps_history)
      : current_{resident.total(), resident}, peak_(current_), keeps_history_(keeps_history) {}

  [[nodiscard]] const MemoryAmount& current() const { return current_; }
  [[nodiscard]] const MemoryAmount& peak() const { return peak_; }
  /// When the peak was first reached.
  [[nodiscard]] Duration peak_time() const { return peak_time_; }
  [[nodiscard]] const std::vector<MemoryAt>& history() const { return history_; }

  void move_peak_back(Duration by) { peak_time_ -= by; }
  void allocate(const MemoryAmount& amount) { change(amount, 1); }
  void release(const MemoryAmount& amount) { change(amount, -1); }

  /// Records that the current level has lasted since the given time.
  void sample(Duration since) {
    if (current_.total > peak_.total) {
      peak_ = current_;
      peak_time_ = since;
    }
    if (keeps_history_) add_to_history(since);
  }
  /// Records a level of `base` plus `extra` that was reached inside a fast-forwarded region.
  void sample(Duration since, const MemoryAmount& base, const MemoryAmount& extra) {
    if (base.total + extra.total <= peak_.total) return;
    peak_ = {base.total + extra.total, base.use + extra.use};
    peak_time_ = since;
  }

 private:
  /// No part is larger than the total, so only the total is checked for overflow.
  void change(const MemoryAmount& by, int sign) {
    sign > 0 ? current_.total += by.total : current_.total -= by.total;
    for (const MemoryKind kind : memory_kinds)
      current_.use[kind] = Bytes(current_.use[kind].count() + sign * by.use[kind].count());
  }

  [[gnu::cold, gnu::noinline]] void add_to_history(Duration time) {
    if (history_.empty() || history_.back().use != current_.use)
      history_.push_back({time, current_.use});
  }

  MemoryAmount current_;
  MemoryAmount peak_{Bytes(INT64_MIN)};
  bool keeps_history_ = false;
  Duration peak_time_;
  std::vector<MemoryAt> history_;
};

}  // namespace stepcast
