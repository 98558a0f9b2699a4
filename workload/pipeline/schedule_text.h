#pragma once

#include <string>

#include "workload/pipeline/schedule.h"

namespace stepcast {

/// Reads a schedule as PyTorch's pipelining writes it: a row for each stage, with cells such as
/// `0F0`, `0B0`, `0I1` and `0W1`, or `(0F4;3B1)OVERLAP_F_B` for a pair. Empty cells are skipped,
/// and so are those for communication, which Stepcast derives. The order is not checked here.
/// `source` is what errors call the text.
Schedule parse_schedule(const std::string& text, const std::string& source);

}  // namespace stepcast
