#pragma once

// Finding the files that a script sources or starts.

#include <filesystem>

#include "tools/frameworks/shell/expansion.h"

namespace stepcast::shell {

bool is_path_command(const std::string& name);
/// The result of `$(dirname "$0")`, `$(cd DIR && pwd)`, `$(realpath FILE)` and their like, given
/// the words between the brackets. Nothing for any other command.
std::optional<std::string> path_command(const std::vector<std::string>& words,
                                        const std::string& working_folder);

/// Where the job was started from is not known, so the file is looked for from the last `cd`, from
/// the folders of the script that names it and of the first script, and from ours. Nothing if it is
/// in none of them.
std::optional<std::filesystem::path> find_script(const Text& file, const Variables& variables,
                                                 const std::filesystem::path& first_script);

}  // namespace stepcast::shell
