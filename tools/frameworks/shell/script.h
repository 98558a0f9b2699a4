#pragma once

// Works out which commands a shell script would run, without running any. A condition whose value
// is known is followed. Otherwise both branches are, and whatever differs between them is
// uncertain.

#include <string>
#include <vector>

#include "tools/frameworks/shell/invocation.h"
#include "tools/frameworks/shell/words.h"

namespace stepcast::shell {

struct Script {
  /// The commands that may run, in order. A quoted command line, as after `sh -c`, is split into
  /// words.
  std::vector<Words> commands;
  /// The commands that start other scripts. Their commands are above, each behind its launcher.
  std::vector<Words> starters;
  /// The words of each variable at the end.
  std::vector<Words> variables;
  /// The `source` commands whose file wasn't found.
  Words unread_files;
  /// The scripts that are started but weren't followed, each with the cause as its `uncertainty`.
  Words unread_scripts;
};

/// `path` names the script in messages, and the files that it names are looked for beside it.
Script read_script(const std::string& text, const std::string& path,
                   const Invocation& invocation = {});

}  // namespace stepcast::shell
