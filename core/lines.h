#pragma once

// Text files that are read line by line, in no more memory than their own size.

#include <functional>
#include <string>
#include <string_view>

#include "core/error.h"

namespace stepcast {

/// Throws an InputError without a place if a line or a cell is too long to be cut into words.
void check_line_length(std::string_view line);

/// Hands `take` each line of a plain text that isn't blank, trimmed. An InputError from `take` gets
/// the line's place.
void read_lines(std::string_view text, const std::string& source,
                const std::function<void(const std::string& line, const Location& where)>& take);

}  // namespace stepcast
