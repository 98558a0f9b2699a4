#pragma once

#include "scenario/scenario.h"

namespace stepcast {

/// The scenario's variation in each of so many steps, with seeded documents in every micro-batch.
/// A step has the same sequences under every layout. The documents must vary.
std::vector<DeviceVariation> draw_documents(const Scenario& scenario, int steps);

}  // namespace stepcast
