#pragma once

// All the keys and sections of a config.

#include "core/key.h"

namespace stepcast {

/// In the order of a resolved config.
const Keys& config_keys();
/// Null if there is no such key.
const Key* find_key(std::string_view name);
/// Whether `name` is the declared one, in which a `*` stands for any one part.
bool matches_key(std::string_view declared, std::string_view name);

/// A mapping that may also be a preset's name or a file's path.
struct Section {
  std::string_view name;
  /// Where its presets are. Empty if it has none.
  std::string_view presets;
};

/// A section comes before those inside it.
const std::vector<Section>& config_sections();
const Section* find_section(std::string_view name);
/// Whether keys begin with this and a dot.
bool is_key_prefix(std::string_view name);

/// "tp" of "parallel.tp".
inline std::string last_part(std::string_view key) {
  return std::string(key.substr(key.rfind('.') + 1));
}

}  // namespace stepcast
