#pragma once

#include <map>
#include <mutex>

#include "workload/program/block_library.h"

namespace stepcast {

/// A job's passes as blocks, without the work on its weights or gradients. They don't depend on the
/// hardware.
class LoweredPasses {
 public:
  explicit LoweredPasses(Job job);
  LoweredPasses(const LoweredPasses&) = delete;
  LoweredPasses& operator=(const LoweredPasses&) = delete;
  ~LoweredPasses() = default;

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] const ModuleTable& table() const { return table_; }
  [[nodiscard]] const BlockLibrary& blocks() const { return blocks_; }
  [[nodiscard]] Bytes tp_buffer() const { return tp_buffer_; }

 private:
  Job job_;
  ModuleTable table_;
  BlockLibrary blocks_{job_};
  Bytes tp_buffer_;
};

/// Lets the searches of one job on several clusters lower its passes once. Threads may share it.
class PassCache {
 public:
  std::shared_ptr<const LoweredPasses> of(const Job& job);

 private:
  std::mutex mutex_;
  /// By the sizes that tell most jobs apart, since whole jobs are slow to compare.
  std::multimap<std::array<int, 4>, std::shared_ptr<const LoweredPasses>> entries_;
  int tasks_ = 0;
};

}  // namespace stepcast
