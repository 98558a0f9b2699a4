#pragma once

#include "scenario/simulate.h"

namespace stepcast {

/// Why the prediction deserves less trust than most, a sentence or two for each reason. `run`
/// prints them, and every row of results carries them.
std::vector<std::string> caveats_of(const Scenario& scenario, const Prediction& prediction);

/// The device's name, or those of the stages' devices.
const std::string& device_label(const Settings& settings);

}  // namespace stepcast
