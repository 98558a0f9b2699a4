#pragma once

#include "scenario/config/settings.h"
#include "workload/model.h"

namespace stepcast {

/// The first key in which two layers differ in earnest, or nothing.
std::string_view first_difference(const LayerSpec& wanted, const LayerSpec& found);

/// Whether the two are equal in all that a prediction depends on.
bool is_same_model(const Model& wanted, const Model& found);

/// The model that these `model.` keys describe. `source` names them in messages.
Model model_in(const std::string& source, Settings::Map keys);

/// The model of a list of NAME=VALUE, whose names are keys of the `model` section.
Model model_of_keys(std::string_view pairs);

}  // namespace stepcast
