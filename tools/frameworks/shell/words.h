#pragma once

#include <string>
#include <vector>

#include "tools/frameworks/shell/invocation.h"
#include "tools/frameworks/shell/text.h"

namespace stepcast::shell {

struct Word {
  /// With `?` for each part that is unknown.
  std::string text;
  int line = 0;
  /// Why the word may be another, or absent. Empty if it is certain.
  std::string uncertainty;
};

using Words = std::vector<Word>;

/// A command's arguments as its program gets them. One that holds a command line, or a flag with
/// its value, is split. A flag's value never is.
Words to_words(const std::vector<Text>& arguments);

/// The words of a text that holds no commands, only quotes, variables and comments. The
/// invocation's arguments follow them.
Words read_words(const std::string& text, const std::string& path, const Invocation& invocation);

/// Quotes the text so that a shell takes it literally, as one word.
std::string quoted_word(const std::string& text);

}  // namespace stepcast::shell
