#pragma once

#include <optional>

#include "sim/engine/ledger.h"

namespace stepcast {

/// What one class of ranks remembers of one routine.
///
/// A run is remembered if it began and ended with every stream idle, and used only private groups.
/// Nothing outside could reach it then, so it depended on the host's lead alone. If no task had to
/// wait for its launch, any longer lead gives the same run.
class RoutineMemo {
 public:
  struct Run {
    Duration lead;
    /// How long the host took to launch it.
    Duration launch_time;
    Ledger::Excerpt excerpt;
  };

  [[nodiscard]] const Run* find(Duration lead) const {
    if (unhindered_ && lead >= unhindered_->lead) return &*unhindered_;
    return hindered_ && lead == hindered_->lead ? &*hindered_ : nullptr;
  }

  void remember(const Run& run, bool waited_for_host) {
    (waited_for_host ? hindered_ : unhindered_) = run;
  }

 private:
  std::optional<Run> unhindered_;
  std::optional<Run> hindered_;
};

}  // namespace stepcast
