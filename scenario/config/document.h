#pragma once

// One YAML or JSON text, flattened to dotted keys. A section that is a name or a path becomes
// the key SECTION.base.

#include "scenario/config/settings.h"

namespace stepcast {

struct Origin {
  /// What messages call it.
  std::string source;
  std::filesystem::path folder;
  bool from_user = false;
  /// Whether line numbers mean anything to the user.
  bool has_lines = true;
};

/// `text` is the value of `prefix`, or a whole config if that is empty. Throws an InputError at
/// the first key or value that the schema doesn't accept.
Settings::Map read_document(const std::string& text, const std::string& prefix,
                            const Origin& origin);

/// The same for a value that is to be taken letter by letter.
Settings::Map read_scalar(const std::string& text, const std::string& key, const Origin& origin);

}  // namespace stepcast
