#pragma once

// `--compat stg-2024`: the options that lower a job, and count it, as that generator did.

#include "scenario/scenario.h"
#include "tools/traces/chakra/trace.h"

namespace stepcast {

/// With dp-fastest ranks, one micro-batch, layers dealt out in turn, and STG's way of lowering.
/// Throws an InputError if the settings ask for something else.
Scenario read_stg_2024_scenario(Settings settings);

/// Turns that scenario's bytes into elements and its FLOPs into multiply-adds. The `stepcast.*`
/// attributes would contradict those, and so are dropped.
void count_in_elements(chakra::Trace& trace);

}  // namespace stepcast
