#pragma once

#include "scenario/simulate.h"

namespace stepcast {

/// Simulates further steps, if the scenario has faults or jitter: without the faults and with each
/// alone, to name the one that holds the step back most; and with seeded speeds for every device.
void add_stragglers(const Scenario& scenario, Prediction& prediction);

}  // namespace stepcast
