#pragma once

#include <list>
#include <mutex>

#include "workload/layers/totals.h"
#include "workload/program/lowering.h"

namespace stepcast {

/// Lets scenarios that differ only in their hardware or their pipelines' order, as the rows of a
/// sweep often do, share their modules and blocks. Threads may share it.
class LoweringCache {
 public:
  struct Entry {
    std::shared_ptr<const Lowering> lowering;
    ModelTotals totals;
  };

  Entry of(const Job& job);

 private:
  std::mutex mutex_;
  /// Keyed by each job's `lowered_part`, the last used first.
  std::list<std::pair<Job, Entry>> entries_;
  int operators_ = 0;
};

}  // namespace stepcast
