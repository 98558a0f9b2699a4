#pragma once

#include <string>
#include <vector>

#include "tools/frameworks/common/translation.h"

namespace stepcast {

struct ImportedConfig {
  /// A key whose value is open is written without one, so that `run` asks for it and never takes a
  /// default.
  std::string yaml;
  Settings::Map keys;
  /// What isn't modelled or can't be determined. The YAML has these as comments.
  std::vector<std::string> warnings;
};

/// The config for another tool's file, with overrides of the form KEY=VALUE.
ImportedConfig import_config(ImportSource source, const std::vector<std::string>& overrides);

}  // namespace stepcast
