#pragma once

#include <string>
#include <string_view>

namespace stepcast {

/// A file's text without the marks of the editor that saved it: UTF-8 with no byte order mark,
/// `\n` at each line's end, ordinary spaces for non-breaking ones, and no terminal colours. Bytes
/// that aren't UTF-8 or marked UTF-16 come back as they are.
std::string plain_text(std::string bytes);

/// Takes the first line off a plain text, and returns it without its end.
std::string_view take_line(std::string_view& text);

/// `text` cut to fit in a message, with a space for each control character.
std::string excerpt(std::string text, std::size_t most = 80);

}  // namespace stepcast
