#include "tools/frameworks/shell/text.h"

#include <algorithm>

#include "core/error.h"

namespace stepcast::shell {
namespace {

constexpr std::size_t longest_text = 1 << 17;

bool separates(char c) { return c == word_break || c == ' ' || c == '\t' || c == '\n'; }

/// The length of the ranges' common prefix, in whole words and the blanks after them.
template <class Iterator>
std::ptrdiff_t shared_words(const Iterator& a, const Iterator& a_end, const Iterator& b,
                            const Iterator& b_end) {
  const auto same = [](const Character& x, const Character& y) {
    return x.c == y.c && x.uncertainty == y.uncertainty;
  };
  auto [in_a, in_b] = std::mismatch(a, a_end, b, b_end, same);
  if ((in_a == a_end || separates(in_a->c)) && (in_b == b_end || separates(in_b->c)))
    return in_a - a;
  while (in_a != a && !separates((in_a - 1)->c)) --in_a;
  return in_a - a;
}

}  // namespace

Text known_text(std::string_view characters, int line) {
  Text text;
  for (const char c : characters) text.push_back({c, line});
  return text;
}

Text unknown_text(const std::string& cause, int line) {
  return {{unknown_mark, line, std::make_shared<const std::string>(cause)}};
}

void check_length(std::size_t characters) {
  if (characters > longest_text)
    throw InputError("a value grows beyond 128 KiB here. Is it a launch script?");
}

void append(Text& text, const Text& more) {
  check_length(text.size() + more.size());
  text.insert(text.end(), more.begin(), more.end());
}

std::string spelling(const Text& text) {
  std::string characters;
  for (const Character& character : text)
    characters += character.c == unknown_mark ? '?' : character.c;
  std::ranges::replace(characters, word_break, ' ');
  return characters;
}

Uncertainty uncertainty_of(const Text& text) {
  const auto found =
      std::ranges::find_if(text, [](const Character& l) { return l.uncertainty != nullptr; });
  return found == text.end() ? nullptr : found->uncertainty;
}

std::optional<std::string> certain(const Text& text) {
  return uncertainty_of(text) == nullptr ? std::optional(spelling(text)) : std::nullopt;
}

std::vector<Text> fields(const Text& text, bool at_blanks) {
  std::vector<Text> pieces(1);
  for (const Character& character : text) {
    if (at_blanks ? !separates(character.c) : character.c != word_break) {
      pieces.back().push_back(character);
    } else if (!pieces.back().empty()) {
      pieces.emplace_back();
    }
  }
  if (pieces.back().empty()) pieces.pop_back();
  return pieces;
}

Text join_branches(const Text& a, const Text& b, const Uncertainty& uncertainty) {
  const std::ptrdiff_t head = shared_words(a.begin(), a.end(), b.begin(), b.end());
  if (head == std::ssize(a) && head == std::ssize(b)) return a;
  const std::ptrdiff_t tail =
      shared_words(a.rbegin(), a.rend() - head, b.rbegin(), b.rend() - head);
  Text text(a.begin(), a.begin() + head);
  for (const Text* side : {&a, &b}) {
    Text middle(side->begin() + head, side->end() - tail);
    if (middle.empty()) continue;
    if (!text.empty()) text.push_back({word_break, middle.front().line, uncertainty});
    for (Character& character : middle) character.uncertainty = uncertainty;
    append(text, middle);
  }
  if (tail > 0) text.push_back({word_break, a.back().line, uncertainty});
  append(text, Text(a.end() - tail, a.end()));
  return text;
}

}  // namespace stepcast::shell
