#pragma once

#include "workload/pipeline/schedule.h"

namespace stepcast {

/// Steps of a schedule without a barrier settle into their period by the last of this many.
inline constexpr int steps_to_settle = 3;

/// Keeps a program's list of steps under 100 MB.
inline constexpr std::int64_t most_chunk_passes = 1 << 20;

/// What the schedule needs of the number of micro-batches, and doesn't get. Empty if nothing.
inline std::string unmet_need(ScheduleKind kind, const PipelineShape& shape) {
  const int count = shape.micro_batches;
  if (kind == ScheduleKind::interleaved && shape.virtual_stages > 1 && count % shape.stages != 0)
    return "a multiple of pp";
  if (kind == ScheduleKind::dualpipe && (count % 2 != 0 || shape.stages % 2 != 0))
    return "an even number, and an even pp";
  const bool pairs = kind == ScheduleKind::dualpipe || kind == ScheduleKind::dualpipe_v;
  return pairs && count < 2 * shape.stages ? "at least 2 x pp" : "";
}

}  // namespace stepcast
