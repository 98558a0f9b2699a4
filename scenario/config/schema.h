#pragma once

// All the keys and sections of a config.

#include "core/key.h"

namespace stepcast {

/// All declarations, in the order of a resolved config.
const Keys& config_keys();
/// Null if there is no such key. A declared `*` matches any one part of the name.
const Key* find_key(std::string_view name);

/// A mapping that may also be a preset's name or a file's path.
struct Section {
  std::string_view name;
  /// The folder of its presets under `configs/`. Empty if it has none.
  std::string_view presets;
  /// The commands that use its `base`.
  KeyUses uses = used_by::run_only;
};

/// A section comes before those inside it.
const std::vector<Section>& config_sections();
const Section* find_section(std::string_view name);
/// Every key, every prefix of one, and each section's `base`.
std::vector<std::string> config_names();
/// Whether keys begin with this and a dot.
bool is_key_prefix(std::string_view name);

/// The commands that use a key or a section's `base`.
KeyUses uses_of(std::string_view key);

/// The upper limit of `cluster.devices`.
inline std::int64_t device_limit() { return parse_count(key_type::devices().max); }

/// Whether this is a section that `run` doesn't read, because it lists what another command varies.
inline bool is_study_section(std::string_view name) {
  return name == "sweep" || name == "search" || name == "compare" || name == "jobs";
}

/// `parallel.cp` is another spelling of `parallel.sp`.
inline std::string usual_key(const std::string& name) {
  return name == "parallel.cp" ? "parallel.sp" : name;
}

/// Returns "tp" for "parallel.tp".
inline std::string last_part(std::string_view key) {
  return std::string(key.substr(key.rfind('.') + 1));
}

}  // namespace stepcast
