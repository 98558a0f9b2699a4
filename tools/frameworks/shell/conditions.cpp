#include "tools/frameworks/shell/conditions.h"

#include <fnmatch.h>

#include <algorithm>
#include <span>

namespace stepcast::shell {
namespace {

using Answer = std::optional<bool>;
using TokenSpan = std::span<const Token>;

Answer opposite(Answer answer) { return answer ? Answer(!*answer) : std::nullopt; }

Answer is_empty(const Text& text) {
  if (std::ranges::any_of(text, [](const Character& l) { return l.uncertainty == nullptr; }))
    return false;
  return text.empty() ? Answer(true) : std::nullopt;
}

Answer compare(TokenSpan words, Variables& variables) {
  const std::string& sign = words[1].text;
  const Text left = expand(words[0], variables, false);
  if (sign == "=" || sign == "==") return matches(left, words[2], variables);
  if (sign == "!=") return opposite(matches(left, words[2], variables));
  const Number a = to_number(certain(left).value_or(""));
  const Number b = to_number(certain(expand(words[2], variables, false)).value_or(""));
  if (!a || !b) return std::nullopt;
  const std::map<std::string, bool> answers{{"-eq", *a == *b}, {"-ne", *a != *b},
                                            {"-lt", *a < *b},  {"-le", *a <= *b},
                                            {"-gt", *a > *b},  {"-ge", *a >= *b}};
  return answers.contains(sign) ? Answer(answers.at(sign)) : std::nullopt;
}

Answer evaluate_simple(TokenSpan words, Variables& variables) {
  if (words.size() > 1 && words.size() <= 4 && words[0].text == "!") {
    return opposite(evaluate_simple(words.subspan(1), variables));
  }
  if (words.size() == 3) return compare(words, variables);
  if (words.empty() || words.size() > 2) return std::nullopt;
  const Answer empty = is_empty(expand(words.back(), variables, false));
  if (words.size() == 1 || words[0].text == "-n") return opposite(empty);
  return words[0].text == "-z" ? empty : std::nullopt;  // The others ask about files.
}

/// Evaluates the parts between || if `any` is set, and otherwise those between &&.
Answer evaluate_parts(TokenSpan words, Variables& variables, bool any) {
  Answer all = !any;
  while (true) {
    const auto joint = std::ranges::find_if(words, [&](const Token& word) {
      return word.text == (any ? "||" : "&&") || word.text == (any ? "-o" : "-a");
    });
    const TokenSpan part(words.begin(), joint);
    const Answer answer =
        any ? evaluate_parts(part, variables, false) : evaluate_simple(part, variables);
    if (answer == any) return any;
    if (!answer) all.reset();
    if (joint == words.end()) return all;
    words = TokenSpan(joint + 1, words.end());
  }
}

}  // namespace

Answer evaluate_test(const std::vector<Token>& words, Variables& variables) {
  if (std::ranges::count(words, "(", &Token::text) > 0) return std::nullopt;
  return evaluate_parts(words, variables, true);
}

Answer matches(const Text& text, const Token& pattern, Variables& variables) {
  if (pattern.text == "*") return true;
  const std::optional<std::string> subject = certain(text);
  const std::optional<std::string> wanted = certain(expand(pattern, variables, false));
  if (!subject || !wanted) return std::nullopt;
  if (pattern.text.find_first_of("'\"") == 0 && pattern.text.back() == pattern.text.front()) {
    return *subject == *wanted;
  }
  return fnmatch(wanted->c_str(), subject->c_str(), 0) == 0;
}

}  // namespace stepcast::shell
