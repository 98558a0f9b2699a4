#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "workload/job.h"

namespace stepcast {

/// One pass of one micro-batch through one chunk of the model.
struct Action {
  /// `backward` is the input gradient and the weight gradient together.
  enum class Kind : std::uint8_t { forward, backward, input_gradient, weight_gradient };

  Kind kind = Kind::forward;
  int micro_batch = 0;
  int chunk = 0;

  bool operator==(const Action&) const = default;
  /// As PyTorch's pipelining writes it: "2F0" is chunk 2's forward of micro-batch 0.
  [[nodiscard]] std::string text() const;
};

/// A pipeline schedule as data. Chunks are numbered along the model.
struct Schedule {
  int micro_batches = 0;
  std::vector<int> stage_of_chunk;
  /// For each stage, what it does, in order.
  std::vector<std::vector<Action>> stages;
};

Schedule make_schedule(ScheduleKind kind, int stages, int micro_batches);

/// Throws an InputError unless every pass occurs once, on its chunk's stage, and in an order that
/// lets all stages finish.
void check_schedule(const Schedule& schedule);

}  // namespace stepcast
