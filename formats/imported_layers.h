#pragma once

// From what another tool's file says of each layer to the shortest config that says the same.

#include <map>

#include "formats/imported.h"

namespace stepcast {

struct ImportedLayer {
  /// Layers of one name are alike. It becomes the name of their type.
  std::string name;
  /// Names of kinds of layer, or "none".
  std::string mixer;
  std::string mlp;
  /// Layer keys by their short names, over those of the model.
  std::map<std::string, ImportedValue> keys;
};

/// Adds `model.layer_types` and `model.layer_pattern`, unless plain keys can describe the layers.
/// What all layers share becomes a key of the model, and keys that none takes are dropped. `mtp` is
/// the multi-token prediction layers' type, if it is not the last layer's. `where` is blamed later.
void set_layers(Imported& config, const std::vector<ImportedLayer>& layers,
                const std::optional<ImportedLayer>& mtp, const Location& where);

/// The items of a `model.layer_pattern`, with repeats written as runs.
std::string pattern_text(const std::vector<std::string>& names);

}  // namespace stepcast
