#pragma once

// Messages for input that is meant for another command, or for another program.

#include "cli/command.h"

namespace stepcast::cli {

/// Given the message of an error that the command met. If one of its inputs is a kind of file that
/// the command doesn't read, throws an InputError that says what it is.
void refuse_misplaced_file(const Command& command, const Request& request,
                           const std::string& message);

/// `flag` is as it was typed.
InputError unknown_flag_error(const Command& command, std::string flag);

}  // namespace stepcast::cli
