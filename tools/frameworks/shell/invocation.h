#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace stepcast::shell {

/// How a script is started.
struct Invocation {
  /// The variables that are known to be set from outside.
  std::map<std::string, std::string> environment;
  /// Absent if they aren't known.
  std::optional<std::vector<std::string>> arguments;
};

}  // namespace stepcast::shell
