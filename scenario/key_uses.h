#pragma once

// `partition` and `replay` take a config's keys, but only some of those have an effect on them.

#include <optional>
#include <string_view>

namespace stepcast {

struct CommandsOfKey {
  /// By a partition of a profiled graph, whose times are measured.
  bool profile = false;
  /// By a partition of a config's model.
  bool model = false;
  /// By the replay of a trace, whose tasks are fixed.
  bool replay = false;
};

/// Absent if nobody has decided. A test keeps that from happening to a key of the schema.
std::optional<CommandsOfKey> declared_uses(std::string_view key);

inline CommandsOfKey uses_of(std::string_view key) {
  return declared_uses(key).value_or(CommandsOfKey());
}

}  // namespace stepcast
