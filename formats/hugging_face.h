#pragma once

#include "formats/imported.h"

namespace stepcast {

/// Whether the text has a JSON key that only a Hugging Face `config.json` has.
bool is_hugging_face(const std::string& text);

/// The `model.*` keys of a `config.json`. Throws an InputError for an architecture that isn't
/// modelled. `source` is what messages call the file.
Imported read_hugging_face(const std::string& text, const std::string& source);

}  // namespace stepcast
