#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stepcast {

/// What a key accepts.
struct ValueType {
  enum class Kind : std::uint8_t {
    text,
    /// Relative to the file that holds it.
    path,
    flag,
    count,
    number,
    bytes,
    bandwidth,
    duration,
    flop_rate,
    /// Minutes to years.
    period,
    power,
    choice,
    /// A list, or text that stands for one. Whoever reads it checks the items.
    list,
    /// A list of mappings, kept as YAML. Likewise.
    records,
    /// A number, or two as in 3:1.
    ratio,
  };

  Kind kind = Kind::text;
  /// For numbers and quantities, written as the user would.
  std::string_view least;
  std::string_view most;
  std::vector<std::string> choices;
};

/// A config key: its name, check, default and help, declared once.
struct Key {
  std::string_view name;
  ValueType type;
  /// Empty if the key is required, optional, or follows from others as `help` says.
  std::string_view fallback;
  std::string_view help;
};

/// In the order of the docs and of a resolved config.
const std::vector<Key>& config_keys();
/// Null if there is no such key.
const Key* find_key(std::string_view name);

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

/// Throws an InputError, without a place, unless the key accepts this scalar.
void check_value(const Key& key, const std::string& text);

double parse_ratio(std::string_view text);

/// Accepts true, yes and on, and their opposites, in any letter case.
bool parse_flag(std::string_view text);

/// "tp" of "parallel.tp".
inline std::string last_part(std::string_view key) {
  return std::string(key.substr(key.rfind('.') + 1));
}

}  // namespace stepcast
