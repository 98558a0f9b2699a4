#include "core/plain_text.h"

#include <unicode/ucnv.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <utility>

#include "core/files.h"
#include "core/quantity.h"
#include "core/text.h"

namespace stepcast {
namespace {

static_assert(U_CHARSET_IS_UTF8, "ICU must read text without a byte-order mark as UTF-8");

/// ICU reads the byte-order mark, and converts.
std::string to_utf8(const std::string& bytes) {
  std::string text;
  UErrorCode status = U_ZERO_ERROR;
  int size = length(bytes);
  do {  // ICU reports the size that it needs if the buffer is too small.
    text.resize(size);
    status = U_ZERO_ERROR;
    size = ucnv_convert("UTF-8",
                        ucnv_detectUnicodeSignature(bytes.data(), length(bytes), nullptr, &status),
                        text.data(), size, bytes.data(), length(bytes), &status);
  } while (size > length(text));
  if (status > U_ZERO_ERROR) throw InputError("it cannot be read as text. Save it as UTF-8.");
  text.resize(size);
  return text;
}

/// ANSI escape sequences, such as ESC [ 1;32 m.
void erase_terminal_codes(std::string& text) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find("\x1B[", done)) != std::string::npos;) {
    result.append(text, done, at - done);
    done = std::min(text.find_first_not_of("0123456789;?", at + 2), text.size() - 1) + 1;
  }
  if (done > 0) text = std::move(result.append(text, done));
}

}  // namespace

std::string plain_text(std::string bytes) {
  std::string text = to_utf8(std::exchange(bytes, {}));
  if (text.starts_with("\uFEFF")) text.erase(0, 3);
  for (const auto& [from, to] :
       {std::pair("\r\n", "\n"), {"\r", "\n"}, {"\u00a0", " "}, {"\u202f", " "}}) {
    if (text.find(from) != std::string::npos) boost::replace_all(text, from, to);
  }
  erase_terminal_codes(text);
  return text;
}

std::string read_text(const std::filesystem::path& path, Bytes limit) {
  return plain_text(read_file(path, limit));
}

int line_at(std::string_view text, std::size_t offset) {
  return 1 + static_cast<int>(std::ranges::count(text.substr(0, offset), '\n'));
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

void check_line_length(std::string_view line) {
  constexpr Bytes limit = 4_MiB;
  if (std::ssize(line) <= limit.count()) return;
  throw InputError("the line is longer than the limit of " + pretty(limit) +
                   ". Is it the right file?");
}

void read_lines(std::string_view text, const std::string& source,
                const std::function<void(const std::string& line, const Location& where)>& take) {
  Location where{source};
  at_location(where, [&] {
    while (!text.empty()) {
      const std::size_t empty_lines = std::min(text.find_first_not_of('\n'), text.size());
      text.remove_prefix(empty_lines);
      where.line += static_cast<int>(empty_lines) + 1;
      const std::string_view whole = take_line(text);
      check_line_length(whole);
      if (const std::string line = trimmed(whole); !line.empty()) take(line, where);
    }
  });
}

std::string excerpt(std::string text, std::size_t max_size) {
  if (text.size() > max_size) {
    while (max_size > 0 && (text[max_size] & 0xC0) == 0x80) --max_size;  // Not inside a character.
    text = text.substr(0, max_size) + "...";
  }
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return text;
}

}  // namespace stepcast
