#pragma once

#include "scenario/simulate.h"

namespace stepcast {

/// Simulates further steps, if the scenario has faults or jitter: without the faults and with each
/// alone, to name the one that holds the step back most; and with seeded speeds for every device.
void add_stragglers(const Scenario& scenario, Prediction& prediction,
                    const EngineOptions& options = {});

/// Throws an InputError if the settings have devices by stage, or jitter. `what` is the subject of
/// "... is not built".
void refuse_uneven_devices(const Settings& settings, const std::string& what);

}  // namespace stepcast
