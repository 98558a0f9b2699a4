#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "scenario/scenario.h"

namespace stepcast {

inline constexpr std::array<std::string_view, 4> emitted_frameworks{"megatron", "torchtitan",
                                                                    "deepspeed", "maxtext"};

/// The one of `emitted_frameworks` that the config's software profile stands for, if any.
std::optional<std::string_view> framework_to_emit(const Settings& settings);

/// The script that launches the scenario with one of `emitted_frameworks`, with `chunk_layers` in
/// its chunks. Settings that no flag expresses, such as the software profile, go into comments that
/// `import` reads, with a warning if the launch would differ without them. Throws an InputError if
/// the scenario breaks a launch rule, or the framework lacks its model.
std::string emit_command(std::string_view framework, const Scenario& scenario,
                         const std::vector<int>& chunk_layers, std::vector<std::string>& warnings);

/// The same for Megatron-LM.
std::string megatron_flags(const Scenario& scenario, const std::vector<int>& chunk_layers,
                           std::vector<std::string>& warnings);

}  // namespace stepcast
