#pragma once

// Which mixer and which MLP each layer has. transformers 5 lists them, and older files have rules
// that differ from family to family.

#include "formats/hugging_face/fields.h"

namespace stepcast::hugging_face {

/// Each part is the name of one of the family's `traits`, or "none".
struct LayerTraits {
  std::string mixer;
  std::string mlp;
};

struct LayerList {
  std::vector<LayerTraits> layers;
  /// Of the multi-token prediction layers, if there are any.
  LayerTraits mtp;
};

/// May set the fields that the traits read, where the file gives them in another form.
LayerList read_layer_list(Fields& config, const Json& family);

}  // namespace stepcast::hugging_face
