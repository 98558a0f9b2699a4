#pragma once

#include "sim/outcome.h"

namespace stepcast {

/// What a rank's time counts as. Of several at once, the first here counts.
enum class Doing : std::uint8_t {
  computing,
  waiting_for_stage,
  communicating,
  waiting_for_host,
  nothing
};

/// One rank's accounts of time and memory.
///
/// Only what lasts for some time is booked. So the order of the events within one instant, which
/// folding and reuse may change, has no effect on a peak.
class Ledger {
 public:
  using TimeByDoing = std::array<Duration, static_cast<std::size_t>(Doing::nothing)>;

  /// Memory, with its total at hand.
  struct Holding {
    Bytes total;
    MemoryUse use;

    bool operator==(const Holding&) const = default;
  };

  /// What some time added to the accounts. Its peak is relative to its start.
  struct Excerpt {
    Duration length;
    TimeByDoing times;
    Holding memory_change;
    Duration peak_time;
    Holding peak;
  };

  /// `history`, if not null, receives every change of memory.
  Ledger(const MemoryUse& resident, std::vector<MemoryAt>* history)
      : history_(history), memory_{resident.total(), resident}, peak_(memory_) {}
  /// Empty accounts that begin at `start`, for an excerpt.
  explicit Ledger(Duration start) : booked_until_(start), start_(start) {}

  [[nodiscard]] Duration booked_until() const { return booked_until_; }
  [[nodiscard]] const Holding& memory() const { return memory_; }
  [[nodiscard]] TimeSplit times() const {
    const auto [computing, for_stage, communicating, for_host] = times_;
    return {computing + for_host, communicating, for_stage, for_host};
  }
  [[nodiscard]] MemoryAt peak() const { return {peak_time_, peak_.use}; }

  /// Books the time since the last call, which must be earlier.
  void book(Duration now, Doing doing) {
    times_[static_cast<std::size_t>(doing)] += now - booked_until_;
    if (memory_.total > peak_.total) {
      peak_ = memory_;
      peak_time_ = booked_until_;
    }
    if (history_ != nullptr) keep_history();
    booked_until_ = now;
  }
  void acquire(const Holding& more) { change_memory(more, 1); }
  void release(const Holding& less) { change_memory(less, -1); }

  [[nodiscard]] Excerpt excerpt() const {
    return {booked_until_ - start_, times_, memory_, peak_time_ - start_, peak_};
  }
  /// Books an excerpt as if its time passed again, from a moment at which `held` was held.
  void repeat(const Excerpt& excerpt, const Holding& held) {
    if (excerpt.length > Duration() && held.total + excerpt.peak.total > peak_.total) {
      peak_ = {held.total + excerpt.peak.total, held.use + excerpt.peak.use};
      peak_time_ = booked_until_ + excerpt.peak_time;
    }
    for (std::size_t doing = 0; doing < times_.size(); ++doing)
      times_[doing] += excerpt.times[doing];
    acquire(excerpt.memory_change);
    booked_until_ += excerpt.length;
  }

 private:
  /// No part is larger than the total, so only that is checked for overflow.
  void change_memory(const Holding& by, int sign) {
    sign > 0 ? memory_.total += by.total : memory_.total -= by.total;
    for (const MemoryKind kind : memory_kinds)
      memory_.use[kind] = Bytes(memory_.use[kind].count() + sign * by.use[kind].count());
  }

  [[gnu::cold]] void keep_history() {
    if (history_->empty() || history_->back().use != memory_.use)
      history_->push_back({booked_until_, memory_.use});
  }

  std::vector<MemoryAt>* history_ = nullptr;
  Duration booked_until_;
  TimeByDoing times_;
  Holding memory_;
  Holding peak_{Bytes(INT64_MIN)};
  Duration peak_time_;
  Duration start_;
};

}  // namespace stepcast
