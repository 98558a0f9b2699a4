#pragma once

#include <memory>

#include "workload/program/block_library.h"

namespace stepcast {

/// A job's modules and their blocks: all of its step that doesn't depend on the pipeline's order.
class Lowering {
 public:
  explicit Lowering(Job job);
  Lowering(const Lowering&) = delete;
  Lowering& operator=(const Lowering&) = delete;
  ~Lowering() = default;

  [[nodiscard]] const Modules& modules() const { return modules_; }
  /// For a job with the same `lowered_part`, which must outlive the result.
  [[nodiscard]] BlockLibrary blocks_for(const Job& job) const { return blocks_.for_job(job); }

 private:
  Job job_;
  Modules modules_;
  BlockLibrary blocks_;
};

/// The job with fixed values for the settings that only place and order its passes. Jobs that agree
/// in the rest share a Lowering.
Job lowered_part(Job job);

}  // namespace stepcast
