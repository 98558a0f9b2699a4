#pragma once

#include "sim/outcome.h"

namespace stepcast {

/// One rank's accounts of time and memory.
///
/// Only what lasts for some time is booked. So the order of the events within one instant, which
/// folding and reuse may change, has no effect on a peak.
class Ledger {
 public:
  enum class Doing : std::uint8_t { computing, waiting_for_host, communicating, waiting_for_stage };

  /// Memory, with its total at hand.
  struct Holding {
    Bytes total;
    MemoryUse use;

    bool operator==(const Holding&) const = default;
  };

  /// What some time added to the accounts. Its peak is relative to its start.
  struct Excerpt {
    Duration length;
    TimeSplit times;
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
  [[nodiscard]] const TimeSplit& times() const { return times_; }
  [[nodiscard]] MemoryAt peak() const { return {peak_time_, peak_.use}; }

  /// Books the time since the last call, which must be earlier.
  void book(Duration now, Doing doing) {
    const Duration elapsed = now - booked_until_;
    if (doing == Doing::waiting_for_host) times_.launch_gap += elapsed;
    (doing == Doing::waiting_for_stage ? times_.bubble
     : doing == Doing::communicating   ? times_.exposed_comm
                                       : times_.compute) += elapsed;
    if (memory_.total > peak_.total) {
      peak_ = memory_;
      peak_time_ = booked_until_;
    }
    if (history_ != nullptr) keep_history();
    booked_until_ = now;
  }
  void acquire(const MemoryUse& use, Bytes total) {
    memory_.total += total;
    memory_.use += use;
  }
  void release(const MemoryUse& use, Bytes total) {
    memory_.total -= total;
    memory_.use -= use;
  }

  [[nodiscard]] Excerpt excerpt() const {
    return {booked_until_ - start_, times_, memory_, peak_time_ - start_, peak_};
  }
  /// Books an excerpt as if its time passed again, from a moment at which `held` was held.
  void repeat(const Excerpt& excerpt, const Holding& held) {
    if (excerpt.length > Duration() && held.total + excerpt.peak.total > peak_.total) {
      peak_ = {held.total + excerpt.peak.total, held.use + excerpt.peak.use};
      peak_time_ = booked_until_ + excerpt.peak_time;
    }
    times_ = times_ + excerpt.times;
    acquire(excerpt.memory_change.use, excerpt.memory_change.total);
    booked_until_ += excerpt.length;
  }

 private:
  [[gnu::cold]] void keep_history() {
    if (history_->empty() || history_->back().use != memory_.use)
      history_->push_back({booked_until_, memory_.use});
  }

  std::vector<MemoryAt>* history_ = nullptr;
  Duration booked_until_;
  TimeSplit times_;
  Holding memory_;
  Holding peak_{Bytes(INT64_MIN)};
  Duration peak_time_;
  Duration start_;
};

}  // namespace stepcast
