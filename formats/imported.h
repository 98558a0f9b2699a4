#pragma once

#include <string>
#include <vector>

#include "core/error.h"

namespace stepcast {

/// A config key's value, and the line that it was derived from.
struct ImportedValue {
  std::string key;
  /// A list's items are joined by commas. Empty if the file doesn't determine the value.
  std::string text;
  Location where;
  bool is_list = false;
};

/// What another tool's file says about a job.
struct Imported {
  std::vector<ImportedValue> values;
  /// Settings that affect time or memory, but that the config has no key for.
  std::vector<std::string> unmodelled;
  /// What the file leaves open, each with the cause.
  std::vector<std::string> undetermined;
  /// Unknown flags, whose cost can't be predicted.
  std::vector<std::string> unknown;

  /// Replaces any earlier value of the key.
  void set(ImportedValue value);
  /// Null if the key has no entry.
  [[nodiscard]] const ImportedValue* find(std::string_view key) const;
};

/// The upper limit of `model.layers`, which also bounds a reader's lists of layers.
inline constexpr int max_model_layers = 10'000;

}  // namespace stepcast
