#pragma once

// `model.layer_pattern` is a list. An item is a layer type's name, a run such as `local*5`, or a
// repeated list:
//
//   [dense, {repeat: 10, layers: [local*5, global]}, local*2]

#include <string>
#include <vector>

namespace stepcast {

/// Each layer's type, as an index into `types`. Throws an InputError without a place.
std::vector<int> parse_layer_pattern(const std::string& text,
                                     const std::vector<std::string>& types);

}  // namespace stepcast
