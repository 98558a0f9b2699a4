#pragma once

// All the keys and sections of a config.

#include "core/key.h"

namespace stepcast {

/// In the order of a resolved config.
const Keys& config_keys();
/// Null if there is no such key. A declared `*` matches any one part of the name.
const Key* find_key(std::string_view name);

/// A mapping that may also be a preset's name or a file's path.
struct Section {
  std::string_view name;
  /// Where its presets are. Empty if it has none.
  std::string_view presets;
  /// Of its `base`.
  KeyUses uses = used_by::run_only;
};

/// A section comes before those inside it.
const std::vector<Section>& config_sections();
const Section* find_section(std::string_view name);
/// Every key, every prefix of one, and each section's `base`.
std::vector<std::string> config_names();
/// Whether keys begin with this and a dot.
bool is_key_prefix(std::string_view name);

/// Also for a section's `base`. No command but `run` uses a name that is unknown.
KeyUses uses_of(std::string_view key);

/// `parallel.cp` is another spelling of `parallel.sp`.
inline std::string usual_key(const std::string& name) {
  return name == "parallel.cp" ? "parallel.sp" : name;
}

/// "tp" of "parallel.tp".
inline std::string last_part(std::string_view key) {
  return std::string(key.substr(key.rfind('.') + 1));
}

}  // namespace stepcast
