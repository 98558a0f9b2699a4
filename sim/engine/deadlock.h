#pragma once

// Explains why a program can't finish.

#include "sim/engine/state.h"

namespace stepcast {

/// Call this when no event is left. Throws a SimulationError that names each unfinished rank and
/// what it waits for, and each send that nobody received, if there are any.
void check_for_deadlock(const EngineState& state);

/// Throws a SimulationError for a rank that joins a rendezvous with another kind or size of call.
[[noreturn]] void report_mismatch(const EngineState& state, const Rendezvous& rendezvous, int rank,
                                  const Task& task);

}  // namespace stepcast
