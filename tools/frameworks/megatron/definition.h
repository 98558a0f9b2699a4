#pragma once

// The keys that define a model without changing what it costs, to Megatron's flags and from them.

#include "tools/frameworks/megatron/from_config.h"

namespace stepcast::megatron {

struct Mapping;

/// Whether it is one of those keys, and has an effect on this model.
bool defines_model(const Config& config, const std::string& key);

/// Each with its value, and without the leading hyphens. What Megatron lacks is left out.
std::vector<std::string> definition_flags(const Config& config);

/// Call it once the model's other keys are mapped.
void map_definition(Mapping& m);

}  // namespace stepcast::megatron
