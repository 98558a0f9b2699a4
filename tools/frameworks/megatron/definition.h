#pragma once

// The keys that define a model without changing what it costs, to Megatron's flags and from them.

#include "tools/frameworks/megatron/from_config.h"

namespace stepcast::megatron {

struct Mapping;

/// Whether the key defines the model without changing its cost, and applies to this model.
bool defines_model(const Config& config, const std::string& key);

/// The flags for those keys, with their values and without the leading hyphens. Keys that Megatron
/// has no flag for are left out.
std::vector<std::string> definition_flags(const Config& config);

/// Call it once the model's other keys are mapped.
void map_definition(Mapping& m);

}  // namespace stepcast::megatron
