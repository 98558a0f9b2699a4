#pragma once

// What the writers of launch commands share.

#include "scenario/scenario.h"
#include "tools/frameworks/common/plain_config.h"

namespace stepcast {

/// A script that launches a job, before the comments that make its import exact.
struct Emitted {
  /// What to know before running it. Each becomes a comment.
  std::vector<std::string> notes;
  /// Where the launched job will differ from the simulated one. Each is also a warning.
  std::vector<std::string> caveats;
  /// Keys that `import` can't tell from the script, such as the model's.
  PlainConfig keys;
  /// The starts of keys that the script does express, but in code that `import` doesn't read.
  std::vector<std::string> keys_in_code;
  std::string script;
};

/// A command with one argument to a line.
std::string command_lines(const std::string& program, const std::vector<std::string>& arguments);

struct Hosts {
  int count = 1;
  int ranks_each = 1;
};
/// A host is one scale-up domain, or 4 devices if a domain has more than 16.
Hosts hosts_of(int ranks, int domain);
Hosts hosts_of(const Scenario& scenario);
std::string torchrun_for(Hosts hosts);

/// "KEY is VALUE, which --emit FRAMEWORK has no flag for."
InputError missing_flag_error(const Settings& settings, std::string_view framework,
                              const std::string& key);

/// Adds a comment for each setting that importing the script would not bring back, and a warning
/// if the launched job would differ for the lack of it.
std::string with_comments(const Scenario& scenario, std::string_view framework,
                          const Emitted& emitted, std::vector<std::string>& warnings);

}  // namespace stepcast
