#pragma once

#include <optional>

#include "sim/outcome.h"

namespace stepcast {

/// One rank's accounts of time and memory.
///
/// Only what lasts for some time is booked. So the order of the events within one instant, which
/// folding and reuse may change, has no effect on a peak.
class Ledger {
 public:
  enum class Doing : std::uint8_t { computing, waiting_for_host, communicating, waiting_for_stage };

  /// What a stretch of time added. Its peak is relative to its start.
  struct Excerpt {
    Duration length;
    TimeSplit times;
    MemoryUse memory_change;
    std::optional<MemoryAt> peak;
  };

  /// `history`, if not null, receives every change of memory.
  Ledger(const MemoryUse& resident, std::vector<MemoryAt>* history)
      : memory_(resident), outcome_{.peak = {{}, resident}}, history_(history) {}

  [[nodiscard]] Duration booked_until() const { return booked_until_; }
  [[nodiscard]] const RankOutcome& outcome() const { return outcome_; }

  /// Books the time since the last call, which must be earlier.
  void book(Duration now, Doing doing);
  void acquire(const MemoryUse& use) { memory_ += use; }
  void release(const MemoryUse& use) { memory_ -= use; }

  void begin_excerpt();
  [[nodiscard]] Excerpt end_excerpt() const;
  /// Books an excerpt as if its stretch of time passed again.
  void repeat(const Excerpt& excerpt);

 private:
  void offer_peak(const MemoryAt& candidate);

  Duration booked_until_;
  MemoryUse memory_;
  RankOutcome outcome_;
  std::vector<MemoryAt>* history_;

  MemoryAt excerpt_start_;
  TimeSplit times_before_excerpt_;
  std::optional<MemoryAt> excerpt_peak_;
};

}  // namespace stepcast
