#pragma once

#include <string>
#include <vector>

#include "scenario/scenario.h"

namespace stepcast {

/// The command that launches the scenario with Megatron-LM, with `chunk_layers` in its chunks.
/// Settings that no flag expresses, such as the software profile, go into comments that `import`
/// reads, with a warning if the launch would differ without them. Throws an InputError if the
/// scenario breaks a launch rule.
std::string megatron_flags(const Scenario& scenario, const std::vector<int>& chunk_layers,
                           std::vector<std::string>& warnings);

}  // namespace stepcast
