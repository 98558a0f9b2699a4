#pragma once

#include <string>

#include "workload/verify/interpreter.h"

namespace stepcast {

/// A job with this one's structure that is small enough to run on numbers. Degrees stay as they are
/// up to a cap, as does the stage split, and the model's widths become the smallest that they
/// allow.
Job shrunken(const Job& job);

/// The model with this many layers, or more if it takes more to keep one of each spec. The last
/// layer keeps its spec, which the multi-token prediction layers have too.
Model with_few_layers(Model model, int layers);

struct Verification {
  /// The largest errors that pass: of the sharded run, and of gradients against finite differences.
  static constexpr double tolerance = 1e-9;
  static constexpr double finite_difference_tolerance = 1e-6;

  /// The largest difference of any rank from the unsharded model, relative to the tensor's size.
  double max_error = 0;
  /// The tensor and rank that have that error.
  std::string worst;
  /// Counts each rank's part of a tensor.
  std::int64_t tensors_compared = 0;
  double finite_difference_error = 0;

  [[nodiscard]] bool passed() const {
    return max_error < tolerance && finite_difference_error < finite_difference_tolerance;
  }
};

/// Runs `step` on these inputs, and compares with `expected` the loss, every gradient, and every
/// rank's weights after the update. A tensor that is recomputed or gathered again but then never
/// read is compared with its first value. Leaves `finite_difference_error` at 0.
Verification compare_step(const Job& job, const TrainingStep& step, const StepInputs& inputs,
                          const Reference::Result& expected);

/// `compare_step` on random numbers, and the check of the unsharded gradients. `job` must be small.
Verification verify(const Job& job, std::uint64_t seed);

}  // namespace stepcast
