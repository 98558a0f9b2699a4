#pragma once

// Text that is only partly known. Each letter remembers its line, and why it is in doubt.

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace stepcast::shell {

/// Stands for any text at all.
inline constexpr char unknown_mark = '\0';
/// Ends a command's word or an array's element.
inline constexpr char word_break = '\x1f';

/// A cause, such as "$TP is not set". Null where there is no doubt.
using Doubt = std::shared_ptr<const std::string>;

struct Letter {
  char c = unknown_mark;
  int line = 0;
  Doubt doubt;
};

using Text = std::vector<Letter>;

Text known_text(std::string_view letters, int line);
Text unknown_text(const std::string& cause, int line);
/// These throw an InputError if the text grows beyond any real command.
void check_length(std::size_t letters);
void append(Text& text, const Text& more);

/// With `?` for what is unknown.
std::string spelling(const Text& text);
/// The first letter's that has one.
Doubt doubt_of(const Text& text);
/// Nothing if any of it is in doubt.
std::optional<std::string> certain(const Text& text);

/// The non-empty pieces between word breaks, and also between blanks if asked.
std::vector<Text> fields(const Text& text, bool at_blanks);

/// What a variable holds if it may be either. Words that start or end both stay as they are, and
/// the others of both are kept, in doubt: "--a 1 --b" or "--a 2 --b" is "--a 1? 2? --b".
Text either(const Text& a, const Text& b, const Doubt& doubt);

}  // namespace stepcast::shell
