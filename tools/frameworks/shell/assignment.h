#pragma once

#include "tools/frameworks/shell/expansion.h"

namespace stepcast::shell {

/// Whether the word starts with `NAME=`, `NAME+=` or `NAME[INDEX]=`.
bool is_assignment(const std::string& word);

/// Carries out the assignment that starts `words`, and takes it off them. Returns the new value.
const Text& assign(std::span<const Token>& words, Variables& variables);

/// `let A=B*2`, `((A=B*2))`, or a condition in double brackets. Returns whether it isn't 0.
std::optional<bool> let(const Token& expression, Variables& variables);

}  // namespace stepcast::shell
