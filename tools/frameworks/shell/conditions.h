#pragma once

#include "tools/frameworks/shell/expansion.h"

namespace stepcast::shell {

/// The answer of `[ ]` or `[[ ]]` to the words inside it. Nothing if that can't be told.
std::optional<bool> evaluate_test(const std::vector<Token>& words, Variables& variables);

/// Whether the text fits a pattern of `case` or `[[ == ]]`. Nothing if that can't be told.
std::optional<bool> matches(const Text& text, const Token& pattern, Variables& variables);

}  // namespace stepcast::shell
