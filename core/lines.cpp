#include "core/lines.h"

#include <algorithm>
#include <utility>

#include "core/plain_text.h"
#include "core/quantity.h"
#include "core/text.h"

namespace stepcast {

void check_line_length(std::string_view line) {
  constexpr Bytes longest = 4_MiB;
  if (std::cmp_greater(line.size(), longest.count())) {
    throw InputError("the line is longer than the limit of " + pretty(longest) +
                     ". Is it the right file?");
  }
}

void read_lines(std::string_view text, const std::string& source,
                const std::function<void(const std::string& line, const Location& where)>& take) {
  Location where{source};
  try {
    while (!text.empty()) {
      const std::size_t empty_lines = std::min(text.find_first_not_of('\n'), text.size());
      text.remove_prefix(empty_lines);
      where.line += static_cast<int>(empty_lines) + 1;
      const std::string_view whole = take_line(text);
      check_line_length(whole);
      if (const std::string line = trimmed(whole); !line.empty()) take(line, where);
    }
  } catch (const InputError& error) {
    throw error.placed_at(where);
  }
}

}  // namespace stepcast
