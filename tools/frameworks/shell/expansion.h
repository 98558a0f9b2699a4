#pragma once

#include <map>
#include <span>

#include "tools/frameworks/shell/arithmetic.h"
#include "tools/frameworks/shell/syntax.h"
#include "tools/frameworks/shell/text.h"

namespace stepcast::shell {

/// An array's elements are joined by word breaks. What isn't here may come from the environment.
using Variables = std::map<std::string, Text>;

/// Under this name, which no variable can have: why any that seems unset may have been set.
inline constexpr const char* any_variable = "any variable";

/// A word without its quotes, and with its variables and arithmetic filled in. With `split`, the
/// blanks in an unquoted variable become word breaks. `${NAME:=x}` changes `variables`.
Text expand(const Token& word, Variables& variables, bool split);

/// The words, split, with a word break after each.
Text expand_words(std::span<const Token> words, Variables& variables);

/// The value of an expression that may name variables, with or without `$`.
Text expand_arithmetic(const Token& expression, Variables& variables);

}  // namespace stepcast::shell
