#pragma once

#include <string>
#include <vector>

#include "tools/frameworks/shell/invocation.h"

namespace stepcast {

/// The YAML config for another tool's file, with overrides of the form KEY=VALUE. What isn't
/// modelled or can't be determined goes into `warnings` and into comments. A key whose value is
/// open is written without one, so that `run` asks for it and never takes a default.
std::string import_config(const std::string& path, const shell::Invocation& invocation,
                          const std::vector<std::string>& overrides,
                          std::vector<std::string>& warnings);

}  // namespace stepcast
