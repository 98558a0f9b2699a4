#pragma once

#include <string>
#include <vector>

#include "scenario/scenario.h"

namespace stepcast {

/// The command that launches the scenario with Megatron-LM, with `chunk_layers` in its chunks.
/// Settings that no flag expresses, such as the software profile, go into comments that `import`
/// reads, each with a warning. Throws an InputError for what Megatron can't launch.
std::string megatron_flags(const Scenario& scenario, const std::vector<int>& chunk_layers,
                           std::vector<std::string>& warnings);

}  // namespace stepcast
