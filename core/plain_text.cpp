#include "core/plain_text.h"

#include <algorithm>
#include <string_view>
#include <utility>

namespace stepcast {
namespace {

void append_utf8(std::string& text, char32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const int more = 1 + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  text += static_cast<char>((0xFF80 >> more) | (code >> (6 * more)));
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
}

std::string from_utf16(std::string_view bytes, bool little_endian) {
  const auto unit = [&](std::size_t at) -> char32_t {
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    return little_endian ? second << 8 | first : first << 8 | second;
  };
  std::string text;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t code = unit(at);
    if (code >> 10 == 0xD800 >> 10 && at + 3 < bytes.size() && unit(at + 2) >> 10 == 0xDC00 >> 10) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10) + (unit(at) & 0x3FF);
    }
    append_utf8(text, code);
  }
  return text;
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

std::string excerpt(std::string text, std::size_t most) {
  if (text.size() > most) {
    while (most > 0 && (text[most] & 0xC0) == 0x80) --most;  // Not inside a UTF-8 letter.
    text = text.substr(0, most) + "...";
  }
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return text;
}

}  // namespace stepcast
