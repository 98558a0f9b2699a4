#include "core/plain_text.h"

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <utility>

namespace stepcast {
namespace {

std::string from_utf16(std::string_view bytes, bool little_endian) {
  std::u16string units;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    units += static_cast<char16_t>(little_endian ? second << 8 | first : first << 8 | second);
  }
  return boost::locale::conv::utf_to_utf<char>(units);
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, done)) {
    result.append(text, done, at - done).append(to);
    done = at + from.size();
  }
  if (done > 0) text = result.append(text, done);
}

/// Colours and the like, as in ESC [ 1;32 m.
void erase_terminal_codes(std::string& text) {
  if (text.find("\x1B[") == std::string::npos) return;
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = text.find("\x1B["); at != std::string::npos;
       at = text.find("\x1B[", done)) {
    result.append(text, done, at - done);
    done = std::min(text.find_first_not_of("0123456789;?", at + 2), text.size() - 1) + 1;
  }
  text = result.append(text, done);
}

}  // namespace

std::string plain_text(std::string bytes) {
  const bool little_endian = bytes.starts_with("\xFF\xFE");
  const bool is_utf16 = little_endian || bytes.starts_with("\xFE\xFF");
  std::string text = is_utf16 ? from_utf16(bytes, little_endian) : std::exchange(bytes, {});
  // Wide encodings have a zero among their first letters. A log may have some further on.
  if (text.find('\0') < 8) return is_utf16 ? std::move(bytes) : std::move(text);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  for (const char* space : {"\u00a0", "\u202f"}) replace_all(text, space, " ");
  erase_terminal_codes(text);
  return text;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

std::string excerpt(std::string text, std::size_t most) {
  if (text.size() > most) {
    while (most > 0 && (text[most] & 0xC0) == 0x80) --most;  // Not inside a UTF-8 letter.
    text = text.substr(0, most) + "...";
  }
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return text;
}

}  // namespace stepcast
