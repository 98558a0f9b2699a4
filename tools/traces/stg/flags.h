#pragma once

// The model and layout flags of the Symbolic Tensor Graph generator, of October 2024 and August
// 2025.

#include <map>

#include "formats/imported.h"

namespace stepcast::stg {

/// By name, without the dashes.
using Flags = std::map<std::string, std::string>;

struct Flag {
  const char* name;
  /// Null in a version that lacks it.
  const char* default_2024;
  const char* default_2025;
  const char* help;
};

const std::vector<Flag>& model_flags();

/// 2024 or 2025. Throws an InputError if the flags are of both.
int version_of(const Flags& flags);

/// Adds the defaults of the flags' STG version.
Flags with_defaults(Flags flags);

/// Throws an InputError unless the flag's value is a whole number from 1 on.
std::int64_t count_of(const Flags& flags, const std::string& flag);

/// STG takes sizes that its degrees don't divide, and drops the fractions. These flags have every
/// rank's share rounded down likewise, to at least 1. `warnings` is told of each change.
Flags with_whole_shares(const Flags& given, std::vector<std::string>& warnings);

/// The config of --sheets, or else the nearest one of Stepcast's own models.
Imported to_config(const Flags& flags, std::vector<std::string>& warnings);

/// As STG reads it, but a word that is neither true nor false is an error.
bool is_true(const std::string& flag, const std::string& text);

}  // namespace stepcast::stg
