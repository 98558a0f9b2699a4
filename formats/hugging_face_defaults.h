#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace stepcast {

/// The values of `model_type` that can be read.
std::vector<std::string> hugging_face_types();

/// A config.json of one of those types as transformers sees it: each field under its usual name,
/// those of the rotary embedding at the top level, and an absent one at its class's default.
nlohmann::json with_transformers_defaults(nlohmann::json config);

}  // namespace stepcast
