#pragma once

// A model's layers: from `model.layer_types` and `model.layer_pattern`, or from the plain keys.

#include "scenario/config/settings.h"
#include "workload/model.h"

namespace stepcast {

/// Sets the model's `layers`, `specs` and `pattern`.
void read_layers(Settings& settings, Model& model);

/// Names the user's layer types that the pattern omits, and model keys that every type overrides.
void warn_of_unused_layer_keys(const Settings& settings, const Model& model,
                               std::vector<std::string>& warnings);

/// The key that gives a layer this value: "model.heads", or "model.layer_types.local.heads".
std::string layer_key_name(const Settings& settings, const LayerSpec& spec, std::string_view key);

/// One of `LayerSpec::values`, as a config writes it.
std::string layer_text(const ValueType& type, double value);

/// Whether a layer type may give 0 for this key, to do without the model's value.
bool is_removable(const Key& key);

/// For a model key that applies only with `needed`, which the model lacks. The user's own key is
/// refused, and one from a preset that the user has built on is dropped.
void drop_unused_key(Settings& settings, const std::string& key, std::string_view needed);

}  // namespace stepcast
