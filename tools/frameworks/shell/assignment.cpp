#include "tools/frameworks/shell/assignment.h"

#include <algorithm>

#include "core/lists.h"
#include "core/text.h"

namespace stepcast::shell {

bool is_assignment(const std::string& word) {
  const std::size_t name = name_length(word);
  const std::string_view rest = std::string_view(word).substr(name);
  return name > 0 && (rest.starts_with('=') || rest.starts_with("+=") ||
                      (rest.starts_with('[') && rest.find("]=") != std::string_view::npos));
}

const Text& assign(std::span<const Token>& words, Variables& variables) {
  const Token& word = words.front();
  const std::string name = word.text.substr(0, name_length(word.text));
  Text value = expand({word.text.substr(word.text.find('=') + 1), word.line}, variables, false);
  words = words.subspan(1);
  if (!words.empty() && words.front().is_operator) {
    const auto end = std::ranges::find(words, ")", &Token::text);
    value.push_back({word_break});
    append(value, expand_words({words.begin() + 1, end}, variables));
    words = {end == words.end() ? end : end + 1, words.end()};
  }
  const char sign = word.text[name.size()];
  if (sign == '[')
    value = unknown_text("the elements of $" + name + " are set one by one", word.line);
  Text& variable = variables[name];
  if (sign != '+') variable.clear();
  append(variable, value);
  return variable;
}

std::optional<bool> let(const Token& expression, Variables& variables) {
  std::string text = without_spaces(expression.text);
  std::erase(text, '"');
  const std::string name = text.substr(0, name_length(text));
  const std::string sign = text.substr(name.size(), 2);
  const bool assigns = sign.starts_with('=') && sign != "==";
  const Text value =
      expand_arithmetic({text.substr(assigns ? name.size() + 1 : 0), expression.line}, variables);
  // These aren't calculated, so they leave the variable unknown.
  const bool changes = contains(split("++ -- += -= *= /=", " "), sign);
  if (assigns || changes) variables[name] = value;
  return certain(value) ? std::optional(spelling(value) != "0") : std::nullopt;
}

}  // namespace stepcast::shell
