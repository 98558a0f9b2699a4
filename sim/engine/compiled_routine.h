#pragma once

#include <span>
#include <vector>

#include "workload/program/program.h"

namespace stepcast {

/// All that a host reads of a routine.
struct CompiledRoutine {
  std::span<const Call> calls;
  /// The host's time before it launches anything.
  Duration overhead;
  bool synchronises_host = false;
};

/// Unless `keeps_positions`, routines that call the same blocks share the calls of the first of
/// them. A pipeline's chunks then share their cached regions, and stay in the processor's cache.
std::vector<CompiledRoutine> compile_routines(const std::vector<Routine>& routines,
                                              Duration pass_overhead, bool keeps_positions);

}  // namespace stepcast
