#pragma once

// The table of commands, which is all that an adapter such as the command line needs:
//
//   Report report = call_command(find_command("run"), {{{"config", {"llama3-70b"}}}});
//
// A command prints nothing. For progress, construct an ActivityLog (core/activity.h) on the calling
// thread. Another thread may then poll it, or cancel it, upon which the call throws Cancelled.

#include "results/command.h"

namespace stepcast {

/// One for each file in api/commands/ and tools/*/commands/. The build generates this function.
const std::vector<Command>& all_commands();
/// The same commands, in the order in which to list them.
std::vector<const Command*> listed_commands();

/// Throws an InputError if there is no such command.
const Command& find_command(const std::string& name);

/// Checks the arguments, and runs the command. Bad input is an InputError.
Report call_command(const Command& command, const Arguments& arguments);

/// `flag` is as it was typed, with its dashes.
InputError unknown_flag_error(const Command& command, const std::string& flag);

}  // namespace stepcast
