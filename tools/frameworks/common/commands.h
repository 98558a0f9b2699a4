#pragma once

// From a script's commands to fields, and to the files that they name.

#include <filesystem>

#include "tools/frameworks/common/translation.h"
#include "tools/frameworks/shell/script.h"

namespace stepcast {

/// The words of one command: the launcher's, and those after the Python file or module.
struct ProgramCall {
  shell::Words launcher;
  shell::Word program;
  shell::Words arguments;
};

/// Nothing unless the command starts a Python file or module.
std::optional<ProgramCall> program_call(const shell::Words& command);

/// The words after `--`, for a file that is no script.
shell::Words given_words(const ImportSource& source);

/// The same, for a program that takes only flags. Throws an InputError if they start otherwise.
shell::Words given_flags(const ImportSource& source);

/// Flags by their names with underscores, after `prefix`. One without a value is "true".
Fields flag_fields(const shell::Words& words, const std::string& path, const std::string& prefix);

using CallReader = std::function<Fields(const ProgramCall&)>;
/// Reads each call's fields and its number of ranks into the translation. What differs between the
/// calls is uncertain.
void read_calls(Translation& t, const std::vector<ProgramCall>& calls, const CallReader& read);

/// Looks for a file that another names: from the folder of `beside`, each folder above it, and the
/// working folder. A start of the name that is unknown is left out.
std::optional<std::filesystem::path> find_named_file(const std::string& name,
                                                     const std::filesystem::path& beside);
/// The file that a field names. Throws an InputError if it isn't found.
std::filesystem::path require_named_file(const Fields& fields, const std::string& field);

}  // namespace stepcast
