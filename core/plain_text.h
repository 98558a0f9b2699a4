#pragma once

// From a file's bytes to text, and from text to lines.

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "core/error.h"
#include "core/units.h"

namespace stepcast {

/// U+FFFD, which `plain_text` puts in place of bytes that are not valid in the encoding.
inline constexpr std::string_view replacement_character = "\uFFFD";

/// Decodes UTF-8, or the encoding that a byte-order mark names. The result is UTF-8 without the
/// mark, with `\n` line ends, ordinary spaces for non-breaking ones, and no terminal colour codes.
std::string plain_text(std::string bytes);

/// The `plain_text` of a file. Throws an InputError as `read_file` does.
std::string read_text(const std::filesystem::path& path, Bytes limit);

/// The number of the line that holds the byte at `offset`.
int line_at(std::string_view text, std::size_t offset);

/// Removes the first line from `text`, and returns it without its line end.
std::string_view take_line(std::string_view& text);

/// Throws an InputError without a location if a line or a cell is too long to be split into words.
void check_line_length(std::string_view line);

/// Calls `take` with each line that isn't blank, trimmed. Its InputErrors get the line's location.
void read_lines(std::string_view text, const std::string& source,
                const std::function<void(const std::string& line, const Location& where)>& take);

/// `text` truncated to fit in a message, with a space for each control character.
std::string excerpt(std::string text, std::size_t max_size = 80);

}  // namespace stepcast
