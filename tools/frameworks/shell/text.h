#pragma once

// Text that is only partly known. Each character remembers its line, and why it is uncertain.

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace stepcast::shell {

/// Stands for any text at all.
inline constexpr char unknown_mark = '\0';
/// Ends a command's word or an array's element.
inline constexpr char word_break = '\x1f';

/// A cause, such as "$TP is not set". Null if the character is certain.
using Uncertainty = std::shared_ptr<const std::string>;

struct Character {
  char c = unknown_mark;
  int line = 0;
  Uncertainty uncertainty;
};

using Text = std::vector<Character>;

Text known_text(std::string_view characters, int line);
Text unknown_text(const std::string& cause, int line);
/// These throw an InputError if the text grows beyond any real command.
void check_length(std::size_t characters);
void append(Text& text, const Text& more);

/// With `?` for what is unknown.
std::string spelling(const Text& text);
/// The cause of the first uncertain character.
Uncertainty uncertainty_of(const Text& text);
/// The text as a string, if all of it is certain.
std::optional<std::string> certain(const Text& text);

/// The non-empty pieces between word breaks, and also between blanks if asked.
std::vector<Text> fields(const Text& text, bool at_blanks);

/// Joins a variable's values from two branches. Their common first and last words stay certain, and
/// all others are kept as uncertain: "--a 1 --b" or "--a 2 --b" is "--a 1? 2? --b".
Text join_branches(const Text& a, const Text& b, const Uncertainty& uncertainty);

}  // namespace stepcast::shell
