#pragma once

// Works out which commands a shell script would run, without running any. A condition that the
// text decides is followed. Otherwise both ways are, and whatever differs between them is in doubt.

#include <map>
#include <string>
#include <vector>

#include "formats/shell/words.h"

namespace stepcast::shell {

struct Script {
  /// Those that may run, in order. A quoted command line, as after `sh -c`, is split into words.
  std::vector<Words> commands;
  /// The words of each variable at the end.
  std::vector<Words> variables;
  /// The `source` commands whose file wasn't found.
  Words unread_files;
};

/// `path` names the script in messages, and sourced files are looked for beside it. `environment`
/// holds the variables that are known to be set from outside.
Script read_script(const std::string& text, const std::string& path,
                   const std::map<std::string, std::string>& environment = {});

}  // namespace stepcast::shell
