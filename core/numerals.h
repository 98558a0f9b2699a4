#pragma once

// Whole numbers that serve as names: ids, ranks and devices.

#include <string>
#include <string_view>

namespace stepcast {

/// One decimal digit or more, and nothing else.
inline bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// "7" for "7.0" or "7,0", as a spreadsheet or pandas may write it. Other text stays as it is.
inline std::string without_zero_decimals(std::string_view text) {
  const std::size_t mark = text.find_last_not_of('0');
  const bool is_whole = mark != std::string_view::npos &&
                        (text[mark] == '.' || text[mark] == ',') && is_digits(text.substr(0, mark));
  return std::string(is_whole ? text.substr(0, mark) : text);
}

}  // namespace stepcast
