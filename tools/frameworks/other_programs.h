#pragma once

#include "tools/frameworks/shell/words.h"

namespace stepcast {

/// Throws an InputError that names the program, if the command starts one that borrows Megatron's
/// flags but has other defaults, or another framework. With `has_reader`, a reader has recognised
/// the command, and only a program that is built on top of its framework is refused.
void refuse_other_program(const shell::Words& command, const std::string& path,
                          bool has_reader = false);

/// Refuses such a program by its flags, where its name isn't known. `command` must have Megatron's
/// flags.
void refuse_borrowed_flags(const shell::Words& command, const std::string& path);

}  // namespace stepcast
