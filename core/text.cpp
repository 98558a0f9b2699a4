#include "core/text.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/split.hpp>
#include <ranges>

#include "core/plain_text.h"

namespace stepcast {
namespace {

/// Without a locale, whose look-ups are slow.
char ascii_lower(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 'a' - 'A') : letter;
}

}  // namespace

std::string lowercase(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), ascii_lower);
  return lower;
}

std::string trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\n\v\f\r";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(blanks) + 1));
}

std::string without_spaces(std::string_view text) {
  std::string compact(text);
  for (const std::string_view space : {" ", "\t", "\u00a0", "\u202f"}) {
    if (compact.find(space) != std::string::npos) boost::replace_all(compact, space, "");
  }
  return compact;
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> pieces;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of(separators, start), text.size());
    if (std::string piece = trimmed(text.substr(start, end - start)); !piece.empty())
      pieces.push_back(std::move(piece));
  }
  return pieces;
}

std::string without_zero_decimals(std::string_view text) {
  const std::size_t mark = text.find_last_not_of('0');
  const bool is_integer = mark != std::string_view::npos &&
                          (text[mark] == '.' || text[mark] == ',') &&
                          is_digits(text.substr(0, mark));
  return std::string(is_integer ? text.substr(0, mark) : text);
}

std::vector<std::string> lines_of(std::string bytes) {
  std::vector<std::string> lines;
  boost::split(lines, plain_text(std::move(bytes)), [](char c) { return c == '\n'; });
  return lines;
}

bool same_name(std::string_view a, std::string_view b) {
  const auto letters = [](std::string_view name) {
    // A leading minus is a sign, not a separator.
    return std::views::filter(name, [is_signed = name.starts_with('-')](char letter) {
      return is_signed || (letter != '-' && letter != '_');
    });
  };
  return std::ranges::equal(letters(a), letters(b), {}, ascii_lower, ascii_lower);
}

std::string one_of(const std::vector<std::string>& choices) {
  std::string text;
  for (std::size_t i = 0; i < choices.size(); ++i) {
    if (i > 0) text += i + 1 == choices.size() ? " or " : ", ";
    text += choices[i];
  }
  return text;
}

std::string csv_text(std::string_view text) {
  std::string cell(text);
  if (cell.find_first_of("=+-@\t\r") == 0) cell.insert(0, "'");
  if (cell.find_first_of(",;\"\t\r\n") == std::string::npos) return cell;
  return '"' + boost::replace_all_copy(cell, "\"", "\"\"") + '"';
}

}  // namespace stepcast
