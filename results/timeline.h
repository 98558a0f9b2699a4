#pragma once

#include <iosfwd>

#include "scenario/simulate.h"

namespace stepcast {

inline constexpr std::string_view timeline_opening = R"({"displayTimeUnit":"ms","traceEvents":[)";

/// Writes the Trace Event JSON that Perfetto opens: a process for each class of ranks, with a track
/// of passes, a track for each stream, and memory counters. The prediction must have timelines.
void write_timeline(std::ostream& out, const Prediction& prediction);

}  // namespace stepcast
