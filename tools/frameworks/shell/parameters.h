#pragma once

// The arguments of a script or function. They are the variables `1`, `2` and so on, `@`, `*` and
// `#`. Without `#`, nothing is known of them.

#include "tools/frameworks/shell/expansion.h"

namespace stepcast::shell {

bool is_parameter(const std::string& name);

/// Nothing unless their number is certain.
std::optional<std::vector<Text>> parameters_of(const Variables& variables);
void set_parameters(std::span<const Text> arguments, Variables& variables);
/// Makes those that are set unknown.
void forget_parameters(const std::string& cause, int line, Variables& variables);
/// Takes them out, and puts `others` in their place.
Variables exchange_parameters(Variables others, Variables& variables);

/// `shift` and `getopts`, with their own arguments. They return their status.
std::optional<bool> shift(std::span<const Text> arguments, Variables& variables, int line);
std::optional<bool> next_option(std::span<const Text> arguments, Variables& variables, int line);

}  // namespace stepcast::shell
