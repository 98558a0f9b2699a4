#pragma once

#include "tools/frameworks/shell/words.h"

namespace stepcast {

/// Throws an InputError that names the program, if the command starts one that borrows Megatron's
/// flags but has other defaults, or another framework.
void refuse_other_program(const shell::Words& command, const std::string& path);

/// Refuses such a program by its flags, where its name isn't known. `command` must have Megatron's
/// flags.
void refuse_borrowed_flags(const shell::Words& command, const std::string& path);

}  // namespace stepcast
