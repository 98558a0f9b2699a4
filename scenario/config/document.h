#pragma once

// One YAML or JSON text, flattened to dotted keys. A section that is a name or a path becomes
// the key SECTION.base.

#include "formats/imported.h"
#include "scenario/config/settings.h"

namespace stepcast {

struct Origin {
  /// What messages call it.
  std::string source;
  std::filesystem::path folder;
  bool from_user = false;
  /// Whether line numbers mean anything to the user.
  bool has_lines = true;
  /// What `--set` gives. The text may hold these keys without a value.
  const Settings::Map* overrides = nullptr;
};

/// `text` is the value of `prefix`, or a whole config if that is empty. Throws an InputError at
/// the first key or value that the schema doesn't accept.
Settings::Map read_document(const std::string& text, const std::string& prefix,
                            const Origin& origin);

/// The same for a value that is to be taken letter by letter.
Settings::Map read_scalar(const std::string& text, const std::string& key, const Origin& origin);

/// The same for another tool's file. A value that it leaves open has no text.
Settings::Map read_imported(const Imported& imported);

/// Applies one `--set KEY=VALUE`.
void apply_override(Settings::Map& values, const std::string& assignment);

/// Drops a section's keys, as when another preset replaces it.
void erase_section(Settings::Map& values, const std::string& section);

}  // namespace stepcast
