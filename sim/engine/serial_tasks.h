#pragma once

#include "sim/engine/state.h"

namespace stepcast {

/// For an engine with one rank, whose main stream has just finished a task. Until the next event
/// nothing else can happen, so the tasks that follow need no events: each starts when the one
/// before it ends. This moves `now` past all those that end before then.
void run_serial_tasks(EngineState& state);

}  // namespace stepcast
