#pragma once

// One YAML or JSON text, flattened to dotted keys. A section that is a name or a path becomes
// the key SECTION.base.

#include "formats/imported.h"
#include "scenario/config/settings.h"

namespace YAML {
class Node;
}  // namespace YAML

namespace stepcast {

/// Where a text of keys comes from.
struct Origin {
  /// Its name in messages.
  std::string source;
  std::filesystem::path folder;
  bool from_user = false;
  /// Whether line numbers mean anything to the user.
  bool has_lines = true;
  /// What `--set` gives. The text may hold these keys without a value.
  const Settings::Map* overrides = nullptr;

  [[nodiscard]] Location location_of(const YAML::Node& node) const;
};

/// A config file or an example, with overrides, but without what its bases and defaults add.
struct ConfigFile {
  std::string text;
  Origin origin;
  Settings::Map values;
};
ConfigFile read_config_file(const std::string& path, const std::vector<std::string>& overrides,
                            const std::optional<std::string>& text = {});

/// `text` is the value of `prefix`, or a whole config if that is empty. Throws an InputError at
/// the first key or value that the schema doesn't accept.
Settings::Map read_document(const std::string& text, const std::string& prefix,
                            const Origin& origin);

/// Throws an InputError unless the text holds exactly one YAML document.
YAML::Node parse_document(const std::string& text, const Origin& origin);
/// The dotted key of a mapping's entry, whose key node is `name`.
std::string entry_key(const std::string& prefix, const YAML::Node& name, const Origin& origin);
/// Flattens and checks a node that is the value of `key`.
Settings::Map read_node(const YAML::Node& node, const std::string& key, const Origin& origin);

/// Checks a value of `key` that is taken literally, and not as YAML.
Settings::Map read_scalar(const std::string& text, const std::string& key, const Origin& origin);

/// Checks the values imported from another tool's file. One that the file leaves open has no text.
Settings::Map read_imported(const Imported& imported);

/// A message about a name that is no key, with a suggestion.
std::string unknown_key_cause(const std::string& key);

/// Applies one `--set KEY=VALUE`.
void apply_override(Settings::Map& values, const std::string& assignment);

/// Lays `changes`, which are the value of `key`, over `values`.
void apply_changes(Settings::Map& values, const std::string& key, Settings::Map changes);

/// Drops a section's keys, as when another preset replaces it.
void erase_section(Settings::Map& values, const std::string& section);

}  // namespace stepcast
