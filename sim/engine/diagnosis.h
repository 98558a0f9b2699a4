#pragma once

// Why a program can't finish, in words.

#include "sim/engine/state.h"

namespace stepcast {

/// Once events have run out: throws a SimulationError that names each rank with work left and what
/// it waits for, and each send that nobody received. Returns if there are none.
void check_finished(const EngineState& state);

/// Throws a SimulationError for a rank that comes to a meeting with another kind or size of call.
[[noreturn]] void report_mismatch(const EngineState& state, const Meeting& meeting, int rank,
                                  const Task& task);

}  // namespace stepcast
