#include "tools/frameworks/shell/words.h"

#include <algorithm>
#include <cctype>

#include "core/error.h"
#include "tools/frameworks/shell/expansion.h"

namespace stepcast::shell {
namespace {

Word to_word(const Text& text) {
  std::string characters = spelling(text);
  // Quotes and escapes that are left were meant for a second shell, as under eval.
  std::erase_if(characters, [](char c) { return c == '"' || c == '\'' || c == '\\'; });
  const Uncertainty uncertainty = uncertainty_of(text);
  return {characters, text.front().line, uncertainty == nullptr ? "" : *uncertainty};
}

bool awaits_value(const Word& word) {
  return word.text.starts_with("--") && word.text.find('=') == std::string::npos &&
         word.text != "--wrap";
}

}  // namespace

Words to_words(const std::vector<Text>& arguments) {
  Words words;
  for (const Text& argument : arguments) {
    const std::vector<Text> pieces = fields(argument, true);
    if (pieces.empty()) continue;
    if (!words.empty() && awaits_value(words.back()) && pieces[0][0].c != '-') {
      words.push_back(to_word(argument));
    } else {
      for (const Text& piece : pieces) words.push_back(to_word(piece));
    }
  }
  std::erase_if(words, [](const Word& word) { return word.text.empty(); });
  return words;
}

Words read_words(const std::string& text, const std::string& path, const Invocation& invocation) {
  Variables variables;
  for (const auto& [name, value] : invocation.environment) variables[name] = known_text(value, 0);
  std::vector<Text> arguments;
  for (const Token& token : tokenize(text, path, false)) {
    arguments.push_back(
        at_location({path, token.line}, [&] { return expand(token, variables, false); }));
  }
  for (const std::string& each : invocation.arguments.value_or(std::vector<std::string>()))
    arguments.push_back(known_text(each, 0));
  return to_words(arguments);
}

std::string quoted_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == ',';
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

}  // namespace stepcast::shell
