#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stepcast {

std::string lowercase(std::string_view text);
std::string trimmed(std::string_view text);
/// Drops spaces, also the non-breaking ones that come with text pasted from a page.
std::string without_spaces(std::string_view text);
/// The trimmed, non-empty pieces between any of `separators`.
std::vector<std::string> split(std::string_view text, std::string_view separators);

/// Whether the text is one or more decimal digits, and nothing else.
inline bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}
/// "7" for "7.0" or "7,0", as a spreadsheet or pandas may write an id. Other text is unchanged.
std::string without_zero_decimals(std::string_view text);

/// A text file's lines, however it was saved: see `plain_text`.
std::vector<std::string> lines_of(std::string bytes);

/// Whether two names are equal but for letter case and the separators `-` and `_`.
bool same_name(std::string_view a, std::string_view b);
/// "a", "a or b", "a, b or c".
std::string one_of(const std::vector<std::string>& choices);

/// A CSV cell that holds `text` and that no spreadsheet reads as a formula.
std::string csv_text(std::string_view text);

}  // namespace stepcast
